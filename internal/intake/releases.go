package intake

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/torch"
)

// possibleReleases returns those of PyTorch that the user's files allow, oldest first, and a clause that says why.
// It returns nil if the files do not tell.
func (r *Request) possibleReleases() (versions []string, why string) {
	if r.Program != nil {
		if versions = r.Program.Releases(r.Target.CuDNN); versions != nil {
			return versions, "the trace has the kernels of"
		}
	}
	if r.Log == nil {
		return nil, ""
	}
	if versions = r.Log.Releases(r.Target.CuDNN); versions != nil {
		return versions, "the text's warning is printed by"
	}
	if r.Log.Has(errlog.Fallback) {
		versions = r.Releases.Where(func(t *engine.Target) bool { return t.ByRules(r.Case).Native })
	}
	if len(versions) == 0 {
		return nil, ""
	}
	return versions, "the text shows PyTorch's own kernel, which this layer gets under"
}

// settleRelease takes the newest PyTorch that the user's files allow, if they rule out the default one.
// If they rule out one that is named, it says so.
func (r *Request) settleRelease(ctx context.Context, e *engine.Engine) error {
	possible, why := r.possibleReleases()
	if possible == nil || r.Target.CuDNN == targets.Off || r.Target.Torch == torch.None {
		return nil
	}
	byRules := r.Target
	byRules.CuDNN = targets.None
	target, err := e.Open(ctx, byRules)
	if err != nil || slices.Contains(possible, target.Torch) {
		return err
	}
	if r.ReleaseIsAssumed { // The request chose it, and may choose among fewer.
		asking := r.Releases.AskingFor(r.OOM, r.Case)
		asking = slices.DeleteFunc(asking, func(version string) bool { return !slices.Contains(possible, version) })
		if len(asking) > 0 {
			r.Target.Torch = asking[len(asking)-1]
		}
		return nil
	}
	if r.Target.Torch != "" {
		r.IsOtherRelease = true
		r.doubt("%s PyTorch %s, and the plan is for %s", why, torch.Ranges(possible), target.Torch)
		return nil
	}
	r.Target.Torch = possible[len(possible)-1]
	r.warn("PyTorch %s is assumed, since %s %s; --torch names yours", r.Target.Torch, why, torch.Ranges(possible))
	return nil
}
