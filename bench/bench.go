// Package bench turns a case and a target into a record.
// PyTorch's rules choose the back end, real cuDNN chooses the plan,
// and one ledger counts the memory. With Options.Measure, a case on a real
// device is run and timed there. That has not run on GPU hardware.
//
// cuDNN runs in worker processes, which are the calling program started again.
// Importing this package is all that it takes: a worker takes over while
// packages are initialised, before main runs. Workers end when the program does.
package bench

import "github.com/convcliff/convcliff/internal/engine"

// A Bench answers cases, and is safe for concurrent use. Run(ctx, case, target) returns one case's record:
// a case that does not fit is a record with that status, and an error means that the target cannot be used.
// Close ends the workers.
type Bench = engine.Engine

// Options configure a Bench. The zero value of each field is its default. The fields are named as the flags of
// `convcliff sweep`: Jobs, Timeout, AllPlans, Python, Install, CuDNNLog, Verify, MaxTime, Timeline and TimelineInterval.
// Log receives the progress of installs. Without Measure nothing is run on a GPU, and "cuda:0" is only planned for.
type Options = engine.Options

// A Target is what a case runs on. Its fields take what the flags of the same names do: Device, Torch, CuDNN,
// WorkspaceLimit, Runner, API, Python and Allocator as text, and Memory in bytes.
// The zero value of each is its default.
type Target = engine.Spec

// New returns a Bench, which starts workers as it needs them. Close it when done.
func New(options Options) *Bench { return engine.New(options) }
