package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/engine/torchrun"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A PyTorch is where a program of the caller's own can run in the user's CUDA PyTorch, with one GPU as cuda:0.
// On a profile that is a rehearsal.
type PyTorch struct {
	// Planned is the same card and releases, for planning.
	Planned *Target
	Python  python.Env
	// Environment is what the program's process needs added to its own.
	Environment []string
	// Evidence is Measured or Rehearsed.
	Evidence results.Evidence
	// LimitBytes is what the allocator must be held to on a real GPU, or 0.
	LimitBytes int64
	// Warnings hold for whatever runs.
	Warnings warning.List
}

// OpenPyTorch checks that the torch runner can serve a spec. It starts no Python.
func (e *Engine) OpenPyTorch(ctx context.Context, spec Spec) (*PyTorch, error) {
	if spec.Runner != runnerTorch {
		return nil, badKey("runner", "cuDNN alone cannot run a model; use --runner torch, or leave it out to trace")
	}
	py, err := python.Find(cmp.Or(spec.Python, e.options.Python))
	if err != nil {
		return nil, &targets.Error{Key: "python", Err: err}
	}
	resolver := targets.NewResolver(targets.None, false, e.options.Log)
	if spec.Device == "" && resolver.HasGPU(ctx) {
		spec.Device = targets.FirstGPU
	}
	if err := rehearse.CheckBuild(py); err != nil {
		return nil, &targets.Error{Key: "runner", Err: err}
	}
	library, _ := cudnnlib.OfPython(py)
	if err := cmp.Or(checkTorchKeys(spec), checkOwnVersions(spec, py.Path, py.Torch, library.Version)); err != nil {
		return nil, err
	}
	spec.Runner = ""
	p := &PyTorch{Python: py}
	if p.Planned, err = e.Open(ctx, spec); err != nil {
		return nil, err
	}
	if targets.IsCUDA(spec.Device) {
		err = p.measureOn(spec)
	} else {
		err = p.rehearseOn(ctx, library.Version)
	}
	p.Environment = append(p.Environment, torchrun.Setup{Allocator: spec.Allocator}.Environment()...)
	return p, err
}

func (p *PyTorch) rehearseOn(ctx context.Context, cudnn string) (err error) {
	card := p.Planned.Profile
	p.Evidence, p.Warnings = results.Rehearsed, cardWarnings(card, cudnn)
	p.Environment, err = rehearse.Environment(ctx, p.Python, card, p.Planned.CapacityBytes, p.Planned.Restorer.Path)
	if err != nil {
		return &targets.Error{Key: "runner", Err: err}
	}
	return nil
}

func (p *PyTorch) measureOn(spec Spec) error {
	ordinals, err := targets.Ordinals(spec.Device)
	if err != nil || len(ordinals) != 1 {
		return badKey("device", "a model runs on one GPU, such as %s", targets.FirstGPU)
	}
	visible := fmt.Sprint(ordinals[0])
	if list, isSet := os.LookupEnv("CUDA_VISIBLE_DEVICES"); isSet && ordinals[0] <= strings.Count(list, ",") {
		visible = strings.Split(list, ",")[ordinals[0]]
	}
	p.Evidence, p.Environment = results.Measured, []string{"CUDA_VISIBLE_DEVICES=" + visible}
	if spec.Memory != 0 {
		p.LimitBytes = p.Planned.reservable()
	}
	return nil
}

// A Ran is what was seen of one convolution's calls in a [PyTorch].
type Ran struct {
	// Kernel is aten's name for PyTorch's own kernel, or "" for cuDNN.
	Kernel string
	// CuDNNOff is set if the program had switched cuDNN off.
	CuDNNOff bool
	// WorkspaceBytes is the largest that was allocated.
	WorkspaceBytes int64
	// Plans are known only in a rehearsal.
	Plans []rehearse.Plan
}

// Record returns how a case was computed, with no memory but its workspace.
func (p *PyTorch) Record(c conv.Case, ran Ran) results.Record {
	t := p.Planned
	r := t.blank(c)
	r.Warnings, r.WarningCodes = nil, nil // They are of our rules.
	r.Backend = results.BackendCuDNN
	if ran.Kernel != "" {
		r.Backend, r.Algorithm = results.BackendNative, results.Text(ran.Kernel)
	}
	if !ran.CuDNNOff {
		t.explainTorch(&r)
	}
	if len(ran.Plans) > 0 {
		t.recordPlans(&r, ran.Plans)
	} else {
		r.WorkspaceBytes = &ran.WorkspaceBytes
	}
	if len(r.Steps) == 0 && r.Algorithm != "" {
		r.Steps = []results.Step{{Pass: conv.Forward, Algorithm: r.Algorithm, Notes: r.Notes,
			TensorCores: r.TensorCores, WorkspaceBytes: r.WorkspaceBytes}}
	}
	r.Evidence = p.Evidence
	return r
}

// checkTorchKeys refuses the keys that PyTorch cannot apply.
func checkTorchKeys(spec Spec) error {
	switch {
	case spec.API != "":
		return badKey("api",
			"PyTorch chooses its own API; set TORCH_CUDNN_V8_API_DISABLED=1 for the legacy one, or use --runner cudnn")
	case spec.WorkspaceLimit != "":
		return badKey("workspace_limit", "PyTorch has no such limit; use --memory, or --runner cudnn")
	}
	return nil
}

// checkOwnVersions refuses a spec that names other releases than those of the Python that will run it.
func checkOwnVersions(spec Spec, pythonPath, torchBuild, cudnn string) error {
	release, _ := torch.Lookup(torchBuild) // One that is unknown can still be named in full.
	if !names(spec.Torch, release.Version) && !names(spec.Torch, torchBuild) {
		return badKey("torch", "%s has PyTorch %s, not %s; name another Python with --python",
			pythonPath, torchBuild, spec.Torch)
	}
	if spec.CuDNN != targets.Off && !names(spec.CuDNN, cudnn) {
		return badKey("cudnn", "PyTorch runs with its own cuDNN (%s); to choose one, use --runner cudnn", cudnn)
	}
	return nil
}

// names reports whether what a user asked for, if anything, is a version or its beginning.
func names(asked, found string) bool {
	return asked == "" || version.HasPrefix(found, asked)
}
