package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Releases is one target under each known PyTorch, oldest first. They ask no cuDNN, since
// PyTorch's rules alone decide which buffer a failed request was for.
type Releases []*engine.Target

// ReleasesOf returns a target under each release that has its allocator's settings. The rules see
// the cuDNN that the target names, or else the one that each release ships.
func ReleasesOf(ctx context.Context, target *engine.Target) (all Releases, _ error) {
	spec := target.Spec
	if spec.CuDNN != targets.Off {
		spec.CuDNN = targets.None
	}
	for _, release := range torch.Releases() {
		spec.Torch = release.Version
		shared, err := target.Engine().Open(ctx, spec)
		if usererr.IsBad(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		own := *shared
		if target.Spec.CuDNN != "" {
			own.Rules.CuDNN = target.Rules.CuDNN
		}
		all = append(all, &own)
	}
	return all, nil
}

// Where returns the versions for which a condition holds. It is never nil.
func (all Releases) Where(holds func(*engine.Target) bool) []string {
	versions := []string{}
	for _, t := range all {
		if holds(t) {
			versions = append(versions, t.Torch)
		}
	}
	return versions
}

// AskingFor returns the versions under which one of a case's buffers equals a message's request.
func (all Releases) AskingFor(oom errlog.OOM, c conv.Case) []string {
	return all.Where(func(t *engine.Target) bool { return makesRequest(t, c, oom) })
}

// Target returns the target under one of the versions.
func (all Releases) Target(version string) *engine.Target {
	return all[slices.IndexFunc(all, func(t *engine.Target) bool { return t.Torch == version })]
}

func makesRequest(t *engine.Target, c conv.Case, oom errlog.OOM) bool {
	outcome := t.ByRules(c)
	return oom.Find(&outcome) >= 0
}

// matchError lets the log's requests choose the layer if several are possible, and the release if none is named.
func (d *draft) matchError(ctx context.Context, e *engine.Engine) error {
	spec := d.Target
	spec.CuDNN = cmp.Or(spec.CuDNN, targets.None) // The default is not loaded for a release that may yet change.
	target, err := e.Open(ctx, spec)
	if err != nil {
		return err
	}
	if d.Releases, err = ReleasesOf(ctx, target); err != nil {
		return err
	}
	if len(d.candidates) > 0 {
		if err := d.search(ctx, target); err != nil || d.noCase != nil {
			return err
		}
	}
	for _, oom := range d.Log.OOMs {
		for _, c := range WithOwnPadding(d.Case, d.Subclass) {
			versions := d.Releases.AskingFor(oom, c)
			if len(versions) == 0 {
				continue
			}
			if !c.Equal(d.Case) {
				d.Inferred = strings.TrimSpace(fmt.Sprintf("%s %s may pad by itself, and the request is that of its input "+
					"padded to keep its size, %v, so that is explained.", d.Inferred, d.Subclass, c.InputShape()))
			}
			d.OOM, d.Case = oom, c
			if d.Target.Torch == "" && !makesRequest(target, c, oom) {
				d.Target.Torch, d.ReleaseIsAssumed = oom.Likeliest(versions), true
			}
			return nil
		}
	}
	return nil
}

// WithOwnPadding returns the case, and for a subclass also the case on an input that is padded to keep its size.
// The causal layers of video models pad so, and print a padding of 0.
func WithOwnPadding(c conv.Case, subclass string) []conv.Case {
	if subclass == "" || c.Transposed {
		return []conv.Case{c}
	}
	padded := c
	padded.Size = slices.Clone(c.Size)
	for i, size := range c.PaddedSize() {
		reach := c.Dilation[i] * (c.Kernel[i] - 1)
		padded.Size[i] += max(0, reach-(size-c.Size[i]))
	}
	if padded.Equal(c) || padded.Validate() != nil {
		return []conv.Case{c}
	}
	return []conv.Case{c, padded}
}
