package torch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/warning"
)

// A Fault is a publicly known way in which a convolution goes wrong although it fits.
// docs/reference/pytorch.md lists them.
type Fault struct {
	ID string // records keep it, so a released one never changes
	// Symptom completes "it may ...".
	Symptom string
	// Where says which computations have it.
	Where string
	// Source is the public issue, as "pytorch/pytorch#163539", or else how it is known.
	Source string
	// MendedIn is the first release that is known not to have it, or "".
	MendedIn string

	native    string    // the native kernel that has it; "" for cuDNN
	cudnn     span      // the releases of cuDNN that have it
	pass      conv.Pass // as cuDNN sees it; "" for any
	engine    int64     // or noEngine for any
	deviceVer int       // 0 for any
	only3D    bool
	vetoed    bool // it is what RuleHalf3D keeps convolutions from
	when      func(*operator) bool
}

// noEngine stands where no engine is known, or none in particular is meant.
const noEngine = -1

var faults = []*Fault{
	{
		ID: "engine-23-forward", Symptom: "give wrong output", Where: "engine 23 of cuDNN 9.8 to 9.14, forward in 3D",
		Source: "pytorch/pytorch#163539", MendedIn: "cuDNN 9.15",
		cudnn: span{cudnn980, cudnn9150}, pass: conv.Forward, engine: 23, only3D: true, vetoed: true,
	},
	{
		ID: "engine-23-dgrad", Symptom: "give wrong results", Where: "engine 23 of cuDNN, for the data gradient in 3D",
		Source: "pytorch/pytorch#171747",
		cudnn:  span{cudnn980, noEnd}, pass: conv.DataGrad, engine: 23, only3D: true,
	},
	{
		ID: "engine-5-forward", Symptom: "give other output from run to run",
		Where:  "engine 5 of cuDNN 9.23 on compute capability 8.6, forward",
		Source: "pytorch/pytorch#188288", MendedIn: "cuDNN 9.24",
		cudnn: span{9_023_001, 9_024_000}, pass: conv.Forward, engine: 5, deviceVer: 860,
	},
	cuBLASLtFault("engine-58-forward", conv.Forward, 58),
	cuBLASLtFault("engine-63-dgrad", conv.DataGrad, 63),
	{
		ID: "slow-conv2d-index", Symptom: "crash with an illegal memory access",
		Where:  "PyTorch's slow_conv2d on an input sample of over 2³¹ elements",
		Source: "pytorch/pytorch#117736",
		native: "slow_conv2d", engine: noEngine,
		when: func(o *operator) bool {
			return o.x[1]*o.x[2] > maxIndex+1 && o.hasColumns(conv.Forward) && o.Unsupported == ""
		},
	},
	{
		ID: "cudnn-8-wide-batch", Symptom: "run 6 to 60 times slower",
		Where:  "cuDNN 8.9 on a 16-bit input of over 2³¹−1 elements",
		Source: "pytorch/pytorch#128936",
		cudnn:  span{8_009_000, 9_000_000}, pass: conv.Forward, engine: noEngine,
		when: func(o *operator) bool {
			return o.x.elements() > maxIndex && o.problem.DType.Bytes() == 2 && !o.rules.legacyAPI
		},
	},
}

func cuBLASLtFault(id string, pass conv.Pass, engine int64) *Fault {
	return &Fault{
		ID: id, Symptom: "crash with an illegal memory access",
		Where:  fmt.Sprintf("engine %d of cuDNN from 9.23 on compute capability 12.0, with cuBLAS before 13.6.1", engine),
		Source: "pytorch/pytorch#191701", MendedIn: "cuBLAS 13.6.1",
		cudnn: span{9_023_000, noEnd}, pass: pass, engine: engine, deviceVer: 1200,
	}
}

// FaultByID returns a known fault, or nil.
func FaultByID(id string) *Fault {
	return each.First(faults, func(f *Fault) bool { return f.ID == id })
}

// String is "it may give wrong output: a known fault of ... (pytorch/pytorch#163539)".
func (f *Fault) String() string {
	return "it may " + f.Symptom + ": a known fault of " + f.Where + " (" + f.Source + ")"
}

// noteFaults notes the known faults of one pass. It is told the engine of the plan taken, if there is one.
func (o *operator) noteFaults(step *Step, engine int64) {
	for _, f := range faults {
		if o.meets(f, step, engine) && !slices.Contains(o.Faults, f) {
			o.Faults = append(o.Faults, f)
			o.Warnings.Add(warning.KnownFault, "%v", f)
		}
	}
}

func (o *operator) meets(f *Fault, step *Step, engine int64) bool {
	switch {
	case f.engine != noEngine && f.engine != engine, f.native != o.Kernel:
		return false
	case f.pass != "" && f.pass != step.Problem.Pass, f.deviceVer != 0 && f.deviceVer != o.env.DeviceVer:
		return false
	case f.only3D && o.problem.Dims != 3, f.when != nil && !f.when(o):
		return false
	case o.Native:
		return true
	}
	// An engine's number means something only in the release that gave it, so a substitute must have the fault too.
	if f.engine != noEngine && o.env.PlannedBy != "" && !f.cudnn.has(ordinal(o.env.PlannedBy)) {
		return false
	}
	return f.cudnn.has(cmp.Or(ordinal(o.env.CuDNN), ordinal(o.env.Release.CuDNN)))
}

// A KnownRule is a rule of PyTorch's that costs memory or time, and that is there on purpose.
// docs/reference/pytorch.md lists them.
type KnownRule struct {
	Rule string // its ID
	// Why is a sentence on what it does, and for what reason.
	Why string
	// Source is where it is discussed in public, as in a [Fault], or "".
	Source string
	// LiftedIn is the first release without it, or "".
	LiftedIn string
}

var knownRules = []KnownRule{
	{
		Rule: RuleHalf3D,
		Why: "PyTorch 2.9 keeps 16-bit 3D convolutions from cuDNN on purpose, " +
			"since cuDNN 9.8 to 9.14 can give wrong output for them (pytorch/pytorch#163539).",
		Source: "pytorch/pytorch#166643", LiftedIn: "PyTorch 2.10, or 2.9.1 with cuDNN 9.15",
	},
	{
		Rule: RuleIndex32,
		Why: "PyTorch keeps a sample of over 2³¹−1 elements from cuDNN on purpose, " +
			"since cuDNN could not index one before 9.3.",
		Source: "pytorch/pytorch#95024", LiftedIn: "PyTorch 2.7, or 2.5 built against cuDNN 9.3",
	},
	{
		Rule: RuleDeterministicDilation,
		Why: "PyTorch keeps deterministic dilated convolutions from cuDNN on purpose, " +
			"since early cuDNN had no such algorithm for their gradients.",
		Source: "pytorch/pytorch#28777", LiftedIn: "PyTorch 2.8",
	},
	{
		Rule: RuleDepthwise64,
		Why: "PyTorch keeps huge channels-last depthwise convolutions from cuDNN on purpose, " +
			"since some releases of cuDNN before 9.15 get them wrong.",
		Source: "pytorch/pytorch#163171", LiftedIn: "PyTorch 2.10 with cuDNN 9.15",
	},
	{
		Rule: RuleBF16,
		Why: "PyTorch gives bf16 to cuDNN only where cuDNN takes it: " +
			"from compute capability 8.0, through the API that PyTorch calls from 2.0 on.",
		Source: "pytorch/pytorch#81139",
	},
	{
		Rule:   RuleErratum,
		Why:    "PyTorch passes over the cuDNN engines on its list of faulty ones on purpose.",
		Source: "pytorch/pytorch#171747",
	},
	{Rule: RuleDisabled, Why: "The program itself has turned cuDNN off."},
}

// KnownRules returns every rule that is there on purpose.
func KnownRules() []KnownRule { return slices.Clone(knownRules) }

// Hazards returns the IDs of what any convolution with so many dimensions may meet under a release and a cuDNN,
// whatever one case does there: each faulty engine that the release does not pass over, and [RuleHalf3D].
// A change of release is a change for a whole model, and so is no remedy if it adds one.
func Hazards(env Env, dims int) (ids []string) {
	l := NewLedger(env)
	vetoes := dims == 3 && l.rules.half3DVetoed.has(l.cudnn)
	if vetoes {
		ids = append(ids, RuleHalf3D)
	}
	loaded := cmp.Or(ordinal(env.CuDNN), ordinal(env.Release.CuDNN))
	for _, f := range faults {
		applies := f.cudnn.has(loaded) && (!f.only3D || dims == 3) && (f.deviceVer == 0 || f.deviceVer == env.DeviceVer)
		avoided := vetoes && f.vetoed || env.isErratum(&conv.Problem{Pass: f.pass, Dims: dims}, f.engine)
		if f.engine != noEngine && applies && !avoided {
			ids = append(ids, f.ID)
		}
	}
	return ids
}
