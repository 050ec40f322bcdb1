package bench

import (
	"context"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/results"
)

// A Target is what a case runs on, as a user says it. The zero value of each
// field is its default.
type Target struct {
	// Device is a profile's name or file, or a real device: "cuda:0", "cpu", or cards
	// of one model that share the cases, "cuda:0+cuda:1" or "cuda:all". A real one is
	// measured on only with [Options.Measure]. The default is planned for, never
	// measured on: this machine's first GPU, or else "a100-80gb".
	Device string
	// Torch is the release whose rules apply ("1.13", "2.9.0"), or "none" for bare
	// cuDNN. The default is the active Python's, or else the newest known.
	Torch string
	// CuDNN is a version ("9.20"), a prefix, the library's path, "none" to ask no cuDNN,
	// or "off" for torch.backends.cudnn.enabled = False. The default
	// is the active Python's when Torch is too, or else what Torch ships.
	CuDNN string
	// Memory is the capacity in bytes. The default is the device's.
	Memory int64
	// WorkspaceLimit is the largest cuDNN workspace allowed, such as "1GiB" or "0".
	// The default is no limit.
	WorkspaceLimit string
	// Runner is what runs a measured case: "cudnn", or "torch" for the Python's own
	// PyTorch. The default is "cudnn", and on the CPU "torch". With a profile as the
	// Device, "torch" rehearses: that PyTorch runs the case over a stand-in for the GPU.
	Runner string
	// API is the one of cuDNN's that the cudnn runner calls: "backend" or "legacy",
	// which also times every algorithm. The default is the one that Torch calls.
	API string
	// Python takes the place of [Options.Python].
	Python string
	// Allocator holds settings of PyTorch's allocator, as PYTORCH_CUDA_ALLOC_CONF does. The default is none.
	Allocator string
}

// TargetKeys returns the names that [Target.Set] takes, in a fixed order.
func TargetKeys() []string { return engine.SpecKeys() }

// Set gives a key the value that text spells. It checks what needs no look at the machine.
// For torch and cudnn, "installed" spells the default.
func (t *Target) Set(key, text string) error { return (*engine.Spec)(t).Set(key, text) }

// A Setup is what a Target comes to on this machine.
type Setup struct {
	Target results.Target // as records will hold it
	Env    results.Env
	// Warnings are those that a case gets if it reaches cuDNN.
	Warnings []string
	// Library is the path of the cuDNN that answers, or "" if none does.
	Library string
	// DeviceVer is the compute capability as cuDNN spells it: 860 for 8.6.
	DeviceVer int
	// SMs is the number of multiprocessors.
	SMs int
	// DeviceJSON is the description of the device that cuDNN is given.
	DeviceJSON string
	// ContextBytes is the part of the capacity that the CUDA context is taken to need.
	ContextBytes int64
}

// Resolve settles a target's defaults, and checks that its cuDNN loads and plans.
// Each target is resolved once.
func (b *Bench) Resolve(ctx context.Context, t Target) (Setup, error) {
	target, err := b.engine.Open(ctx, engine.Spec(t))
	if err != nil {
		return Setup{}, err
	}
	warnings, _ := target.Warnings.Split()
	return Setup{
		Target: target.Target, Env: target.Env, Warnings: warnings, Library: target.Library,
		DeviceVer: target.Profile.DeviceVer, SMs: target.Profile.SMs,
		DeviceJSON: string(target.Profile.CuDNNJSON()), ContextBytes: target.Profile.ContextBytes,
	}, nil
}
