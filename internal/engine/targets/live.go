package targets

import (
	"context"
	"fmt"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/host/cuda"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
)

// ResolveLive resolves a target that is to be measured on a pool. Its Library is never missing.
func (r *Resolver) ResolveLive(ctx context.Context, pool Pool, torchName, cudnn string) (Resolved, error) {
	t := Resolved{Profile: pool.Profile}
	fromPython, err := r.chooseRelease(&t, torchName)
	if err != nil {
		return Resolved{}, err
	}
	switch cudnn {
	case None:
		err = usererr.Errorf("measuring on a GPU needs a cuDNN; leave it out, or name one")
	case Off:
		err = usererr.Errorf("only PyTorch can run with cuDNN off; add --runner torch, or plan for a profile")
	case "":
		err = r.chooseToRun(ctx, &t, pool, fromPython)
	default:
		if t.Library, err = r.Named(ctx, cudnn); err == nil {
			t.CuDNN, err = t.Library.Version, pool.runs(t.Library)
		}
	}
	if err != nil {
		return Resolved{}, &Error{"cudnn", err}
	}
	return t, nil
}

// supports says why a release of cuDNN has no kernels for a card, if it has none.
func supports(card devices.Profile, cudnn string) error {
	first, dropped := card.Architecture().FirstKernels, card.Architecture().Dropped
	switch {
	case dropped != "" && version.Compare(cudnn, dropped) >= 0:
		return usererr.Errorf("cuDNN %s does not support %s, which was dropped in %s", cudnn, card.Name, dropped)
	case version.Compare(cudnn+".99", first) < 0:
		return usererr.Errorf("cuDNN %s is older than %s, which needs %s or later", cudnn, card.Name, first)
	}
	return nil
}

// runs says why a library cannot run on the pool, where its files tell.
func (p Pool) runs(lib cudnnlib.Library) error {
	if lib.CUDA > p.CUDA/1000 {
		return usererr.Errorf("cuDNN %s is built for CUDA %d, and the driver supports only CUDA %s; update the driver, "+
			"or name a CUDA %d build with --cudnn",
			lib.Version, lib.CUDA, cuda.Version(p.CUDA), p.CUDA/1000)
	}
	return supports(p.Profile, lib.Version)
}

// chooseToRun takes the cuDNN that goes with the PyTorch, or else the nearest that runs on the pool.
func (r *Resolver) chooseToRun(ctx context.Context, t *Resolved, pool Pool, fromPython bool) error {
	t.CuDNN = t.Release.CuDNN
	if _, err := r.installed(); err != nil {
		return err
	}
	if py, _ := r.python(); fromPython {
		if own, ok := cudnnlib.OfPython(py); ok {
			t.CuDNN = own.Version
			if pool.runs(own) == nil {
				t.Library = own
				return nil
			}
		}
	}
	refused := r.takeNearest(t, pool)
	// The suggested one is a CUDA 12 build wherever one will do, and so suits the most drivers.
	for _, version := range []string{t.CuDNN, t.Profile.SuggestedCuDNN()} {
		content := t.Library.Path != "" && (version != t.CuDNN || t.Library.Version == version || t.Release.Bare())
		if _, tried := r.tried[version]; !r.Install || content || tried || version == "" ||
			pool.runs(cudnnlib.Library{Version: version}) != nil {
			continue
		}
		if _, err := r.obtain(ctx, version); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			fmt.Fprintln(r.log, "warning:", err)
		}
		refused = r.takeNearest(t, pool)
	}
	switch {
	case t.Library.Path == "" && refused != nil:
		return usererr.Errorf("no installed cuDNN runs on this card and driver, and --install may fetch one: %w", refused)
	case t.Library.Path == "":
		return usererr.Errorf("measuring on a GPU needs a cuDNN, and none is installed; add --install, " +
			"or name one with --cudnn")
	case t.Release.Bare():
		t.CuDNN = t.Library.Version
	case t.Library.Version != t.CuDNN:
		t.CuDNNWarnings.Add(warning.CuDNNSubstituted, "measured with cuDNN %s in place of %s", t.Library.Version, t.CuDNN)
	}
	return nil
}

// takeNearest sets the library, if any runs on the pool. It returns why the last that does not was refused.
func (r *Resolver) takeNearest(t *Resolved, pool Pool) (refused error) {
	for _, lib := range r.libraries {
		if err := pool.runs(lib); err != nil {
			refused = err
		} else if t.Library.Path == "" ||
			!t.Release.Bare() && distance(lib.Version, t.CuDNN) < distance(t.Library.Version, t.CuDNN) {
			t.Library = lib
		}
	}
	return refused
}
