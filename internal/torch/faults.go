package torch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/warning"
)

// A Fault is a publicly known way in which a convolution goes wrong although it fits.
// docs/faults.md lists them.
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
	when      func(*operator) bool
}

// noEngine stands where no engine is known, or none in particular is meant.
const noEngine = -1

func in3D(o *operator) bool { return o.problem.Dims == 3 }

var faults = []*Fault{
	{
		ID: "engine-23-forward", Symptom: "give wrong output", Where: "engine 23 of cuDNN 9.8 to 9.14, forward in 3D",
		Source: "pytorch/pytorch#163539", MendedIn: "cuDNN 9.15",
		cudnn: span{cudnn980, cudnn9150}, pass: conv.Forward, engine: 23, when: in3D,
	},
	{
		ID: "engine-23-dgrad", Symptom: "give wrong results", Where: "engine 23 of cuDNN, for the data gradient in 3D",
		Source: "pytorch/pytorch#171747",
		cudnn:  span{cudnn980, noEnd}, pass: conv.DataGrad, engine: 23, when: in3D,
	},
	{
		ID: "engine-5-forward", Symptom: "give other output from run to run",
		Where:  "engine 5 of cuDNN 9.23 on compute capability 8.6, forward",
		Source: "pytorch/pytorch#189207", MendedIn: "cuDNN 9.24",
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
		ID: "cudnn-8-wide-batch", Symptom: "run some 60 times slower",
		Where:  "cuDNN 8.9 on an input of over 2³¹−1 elements",
		Source: "pytorch/pytorch#128936",
		cudnn:  span{8_009_000, 9_000_000}, pass: conv.Forward, engine: noEngine,
		when: func(o *operator) bool { return o.x.elements() > maxIndex && !o.rules.legacyAPI },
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

// Faults returns every known fault. They are shared, and must not be changed.
func Faults() []*Fault { return faults }

// FaultByID returns a known fault, or nil.
func FaultByID(id string) *Fault {
	if i := slices.IndexFunc(faults, func(f *Fault) bool { return f.ID == id }); i >= 0 {
		return faults[i]
	}
	return nil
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
	case f.when != nil && !f.when(o):
		return false
	case o.Native:
		return true
	}
	version := o.env.CuDNN
	if f.engine != noEngine && o.env.PlannedBy != "" {
		version = o.env.PlannedBy // An engine's number means something only in the release that gave it.
	}
	return f.cudnn.has(cmp.Or(ordinal(version), ordinal(o.env.Release.CuDNN)))
}
