// Package measure runs cases on a GPU with cuDNN, in a worker process.
//
// PyTorch's rules run with the card's own plans and free memory. The buffers that
// they list are then really allocated, in order, and at each workspace its plan is
// executed and timed. The calling process never starts CUDA.
package measure

import (
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/engine/reference"
	"github.com/convcliff/convcliff/internal/engine/timing"
	"github.com/convcliff/convcliff/internal/host/cuda"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
)

// A System is the driver and its visible GPUs.
type System struct {
	CUDA    int // the newest version that the driver supports: 12090
	Devices []cuda.Device
}

// About is what a worker learnt when it opened its GPU.
type About struct {
	CuDNN  string // the library's own word for its version
	CUDA   int    // what it was built for
	Driver string // "570.86.15", or "" without NVML
	// Properties is cuDNN's description of the card, from 9.8 on.
	Properties []byte
	// ContextBytes is what the CUDA context and cuDNN took, or 0 if that is unknown.
	ContextBytes int64
	Warnings     warning.List
}

// A Job is a valid case, and how to run it.
type Job struct {
	Case conv.Case
	// These are what PyTorch's rules see.
	Torch, CuDNN   string
	DeviceVer, SMs int
	Variables      torch.Variables
	// Capacity caps what may be reserved. The card's free memory does too.
	Capacity       int64
	WorkspaceLimit int64 // or negative
	Legacy         bool  // use the legacy API
	AllPlans       bool  // time every candidate too
	Verify         bool
	TimeLimit      time.Duration // for the samples of one plan
	// Timeline is the time between readings of the GPU's memory, or 0 for no timeline.
	Timeline time.Duration
	Label    string // of the timeline
}

// A Trial is what running one plan showed.
type Trial struct {
	timing.Series
	Check reference.Check
	// Reason says why there are no samples, if the plan was tried.
	Reason string
}

// A Candidate is a plan, and its trial if it had one.
type Candidate struct {
	Plan cudnn.Plan
	Trial
}

// A Result is what a case did.
type Result struct {
	// Outcome's OOM is the request that the card refused, if Refused. Its steps' ranks count in Candidates.
	Outcome torch.Outcome
	Refused bool
	// Candidates are in cuDNN's order, as far as they were asked for.
	Candidates map[conv.Problem][]Candidate
	// Trials has an entry for each step that was executed.
	Trials []Trial
	// FreeBytes is what the card had free before, and HeldPeak the most that the case's buffers came to.
	FreeBytes, HeldPeak int64
	Seen
	Warnings warning.List
}

const role = "gpu"

// A request has one of its pointers set, or none to ask for the System.
type request struct {
	Open  *source
	Job   *Job
	Plans *question
	Try   *attempt
}

type source struct {
	Ordinal int
	Library string
}

type question struct {
	Problem     conv.Problem
	Legacy, All bool
}

// An attempt is one plan, with only its own tensors allocated.
type attempt struct {
	Problem conv.Problem
	Plan    cudnn.Plan
	Repeats int64 // how many times it runs in one sample
	Verify  bool
	// TimeLimit is for its samples. With 0 there is one.
	TimeLimit time.Duration
}

// A reply with Doing is a sign of life, and more follow. After one with Err the worker is of no more use.
type reply struct {
	Doing string
	Err   string
	NoGPU bool

	System System
	About  About
	Result Result
	Plans  []cudnn.Plan
	Trial  Trial
}
