// Package targets turns what a user said of the device, PyTorch and cuDNN, often
// nothing, into one exact target, and chooses the library that plans for it.
//
// [Resolver.Resolve] finds the card's profile first, then the PyTorch release, and then the cuDNN: the one that was
// named, or else the one that the release ships or a substitute. What it assumed goes with the result, as warnings.
package targets

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine/measure"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
)

const (
	// None means without PyTorch, or with no cuDNN to ask.
	None = "none"
	// Off stands for torch.backends.cudnn.enabled = False.
	Off = "off"
)

// A Resolver resolves targets on this machine. It is for one goroutine.
type Resolver struct {
	// Install is whether it fetches the cuDNN that a target needs.
	Install bool

	log       io.Writer
	python    func() (python.Env, error)
	libraries []cudnnlib.Library
	searched  bool
	tried     map[string]error // installs, by version
	gpus      measure.System
	gpusErr   error
}

// NewResolver returns a resolver that looks into the named Python, or the active one
// for "". With install it fetches the cuDNN that a target needs. It reports to log.
func NewResolver(pythonName string, install bool, log io.Writer) *Resolver {
	return &Resolver{
		Install: install, log: log, tried: map[string]error{},
		python: sync.OnceValues(func() (python.Env, error) { return python.Find(pythonName) }),
	}
}

// A Resolved target is one that can be planned for.
type Resolved struct {
	Profile devices.Profile
	Release torch.Release
	// CuDNN is the version that PyTorch's rules see, or None.
	CuDNN string
	// Library plans, perhaps in CuDNN's place. Its Path is "" if none can.
	Library cudnnlib.Library
	// Restorer gives the workspaces of the plans that Library loses. Its Path is "" if none is needed or at hand.
	Restorer cudnnlib.Library
	// Warnings hold for every case, and CuDNNWarnings for those that reach cuDNN.
	Warnings, CuDNNWarnings warning.List
}

// An Error says which key of a target is at fault.
type Error struct {
	Key string
	Err error
}

func (e *Error) Error() string { return e.Key + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Python returns the Python that the resolver looks into. It is the zero Env if there is none.
func (r *Resolver) Python() (python.Env, error) { return r.python() }

// Resolve resolves a device, a PyTorch release and a cuDNN for planning. Any may be "".
// The device is a profile's name or file, or a GPU of this machine, which is also the default.
func (r *Resolver) Resolve(ctx context.Context, device, torchName, cudnn string) (Resolved, error) {
	if device == "" && r.HasGPU(ctx) {
		device = FirstGPU
	}
	if IsCUDA(device) {
		pool, err := r.Pool(ctx, device)
		if err != nil {
			return Resolved{}, err
		}
		return r.ResolveOn(ctx, pool.Profile, torchName, cudnn)
	}
	profile, err := devices.Load(cmp.Or(device, devices.Default))
	if err != nil {
		if profile, ok := r.liveProfile(ctx, device); ok {
			return r.ResolveOn(ctx, profile, torchName, cudnn)
		}
		return Resolved{}, &Error{"device", err}
	}
	return r.ResolveOn(ctx, profile, torchName, cudnn)
}

// ResolveOn is Resolve for a profile in hand.
func (r *Resolver) ResolveOn(ctx context.Context, profile devices.Profile, torchName, cudnn string) (Resolved, error) {
	t := Resolved{Profile: profile}
	for _, assumption := range profile.Assumptions() {
		t.Warnings.Add(warning.DeviceAssumed, "%s", assumption)
	}
	fromPython, err := r.chooseRelease(&t, torchName)
	if err != nil {
		return Resolved{}, err
	}
	switch cudnn {
	case None:
		t.CuDNN = None
	case Off:
		t.CuDNN, err = Off, t.checkOff()
	case "":
		err = r.chooseShipped(ctx, &t, fromPython)
	default:
		if err = r.chooseNamed(ctx, &t, cudnn); err != nil {
			err = &Error{"cudnn", err}
		}
	}
	if err == nil && t.Library.Path != "" {
		t.Restorer, err = r.Restorer(ctx, profile, t.Library.Version)
	}
	if t.Release.LegacyAPI && t.Library.Path != "" {
		t.CuDNNWarnings.Add(warning.LegacyAPI,
			"PyTorch %s calls cuDNN's legacy API, which needs a GPU, so the newer API planned instead", t.Release.Version)
	}
	return t, err
}

func (t *Resolved) checkOff() error {
	if t.Release.Bare() {
		return &Error{"cudnn", usererr.Errorf("off is a setting of PyTorch's, and the target has no PyTorch")}
	}
	return nil
}

// chooseRelease reports whether the release is the active Python's.
func (r *Resolver) chooseRelease(t *Resolved, name string) (fromPython bool, err error) {
	t.Release = torch.Newest()
	if name != "" {
		if t.Release, err = torch.Lookup(name); err != nil {
			return false, &Error{"torch", err}
		}
	} else if py, err := r.python(); err != nil {
		return false, err
	} else if py.Torch != "" {
		if release, err := torch.Lookup(py.Torch); err == nil {
			t.Release, fromPython = release, true
		} else {
			t.Warnings.Add(warning.RulesAssumed,
				"there are no rules for the active PyTorch, %s; those of %s apply", py.Torch, t.Release.Version)
		}
	}
	if t.Release.Assumed {
		t.Warnings.Add(warning.RulesAssumed,
			"PyTorch %s is newer than convcliff's rules; those of the last release before it apply", t.Release.Version)
	}
	return fromPython, nil
}
