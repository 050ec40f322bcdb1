package targets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/host/dl"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
)

// installed lists the machine's cuDNNs, in order of preference.
func (r *Resolver) installed() ([]cudnnlib.Library, error) {
	if !r.searched {
		py, err := r.python()
		if err != nil {
			return nil, err
		}
		for _, warning := range cudnnlib.Warnings() {
			fmt.Fprintln(r.log, "warning:", warning)
		}
		r.libraries, r.searched = cudnnlib.Find(py), true
	}
	return r.libraries, nil
}

// obtain returns the library of a version, which it fetches if it may and must.
func (r *Resolver) obtain(ctx context.Context, cudnn string) (cudnnlib.Library, error) {
	libraries, err := r.installed()
	if err != nil {
		return cudnnlib.Library{}, err
	}
	if lib, ok := cudnnlib.Match(libraries, cudnn); ok {
		return lib, nil
	}
	if !r.Install {
		have := each.Map(libraries, func(lib cudnnlib.Library) string { return lib.Version })
		slices.SortFunc(have, version.Compare)
		return cudnnlib.Library{},
			usererr.Errorf("cuDNN %s is not installed (found: %s); add --install, or run `convcliff cudnn install %[1]s`",
				cudnn, cmp.Or(strings.Join(slices.Compact(have), ", "), "none"))
	}
	if err := r.tried[cudnn]; err != nil {
		return cudnnlib.Library{}, err
	}
	lib, err := cudnnlib.InstallFor(ctx, cudnn, cudnnlib.AnyCUDA, r.log)
	if r.tried[cudnn] = err; err == nil {
		r.libraries = append(r.libraries, lib)
	}
	return lib, err
}

// Named returns the cuDNN that a user named by its version or by a path.
func (r *Resolver) Named(ctx context.Context, name string) (cudnnlib.Library, error) {
	if cudnnlib.IsVersion(name) {
		return r.obtain(ctx, name)
	}
	return cudnnlib.At(name)
}

// chooseNamed takes exactly the cuDNN that was asked for.
func (r *Resolver) chooseNamed(ctx context.Context, t *Resolved, name string) error {
	if !dl.Available {
		return dl.ErrUnavailable
	}
	if cudnnlib.IsVersion(name) && strings.Contains(name, ".") {
		// Say so before a gigabyte is fetched in vain. A name without a patch stands for its newest.
		if err := t.Profile.Plannable(name); err != nil && t.Profile.Plannable(name+".99") != nil {
			return err
		}
	}
	lib, err := r.Named(ctx, name)
	if err != nil {
		return err
	}
	t.CuDNN, t.Library = lib.Version, lib
	return t.Profile.Plannable(lib.Version)
}

// chooseShipped takes the cuDNN that goes with the PyTorch, or the best that can plan in its place.
func (r *Resolver) chooseShipped(ctx context.Context, t *Resolved, fromPython bool) error {
	t.CuDNN = t.Release.CuDNN
	if !dl.Available {
		t.CuDNNWarnings.Add(warning.CuDNNMissing, "workspaces are unknown: %v", dl.ErrUnavailable)
		return nil
	}
	canPlan := func(version string) bool { return t.Profile.Plannable(version) == nil }
	libraries, err := r.installed()
	if err != nil {
		return err
	}
	if py, _ := r.python(); fromPython {
		if own, ok := cudnnlib.OfPython(py); ok {
			t.CuDNN, libraries = own.Version, []cudnnlib.Library{own}
		}
	}
	if !t.Release.Bare() {
		t.warnIfUnsupported()
	}
	for _, lib := range libraries {
		if (t.Release.Bare() || lib.Version == t.CuDNN) && canPlan(lib.Version) {
			t.CuDNN, t.Library = lib.Version, lib
			return nil
		}
	}
	if err := r.fetchFor(ctx, t); err != nil {
		return err
	}

	able := slices.DeleteFunc(slices.Clone(r.libraries), func(lib cudnnlib.Library) bool { return !canPlan(lib.Version) })
	if len(able) > 0 {
		t.Library = bestSubstitute(able, t.CuDNN)
	}
	switch suggested := t.Profile.SuggestedCuDNN(); {
	case t.Library.Path != "" && t.Release.Bare():
		t.CuDNN = t.Library.Version
	case t.Library.Path != "" && t.Library.Version != t.CuDNN:
		t.CuDNNWarnings.Add(warning.CuDNNSubstituted, "planned by cuDNN %s in place of %s", t.Library.Version, t.CuDNN)
	case t.Library.Path == "" && suggested == "":
		t.CuDNNWarnings.Add(warning.CuDNNMissing, "workspaces are unknown: no cuDNN is known to plan for %s", t.Profile.Name)
	case t.Library.Path == "":
		t.CuDNNWarnings.Add(warning.CuDNNMissing,
			"workspaces are unknown: no cuDNN that can plan for %s is installed; add --install, "+
				"or run `convcliff cudnn install %s`",
			t.Profile.Name, suggested)
	}
	if t.Library.Path == "" && t.Release.Bare() {
		t.CuDNN = None
	}
	return nil
}

// warnIfUnsupported warns if the target's own cuDNN has no kernels for its card.
func (t *Resolved) warnIfUnsupported() {
	if err := supports(t.Profile, t.CuDNN); err != nil {
		t.CuDNNWarnings.Add(warning.CardUnsupported, `%v, so expect an error such as "unable to find an engine"`, err)
	}
}

// fetchFor installs, if it may, the target's own cuDNN or else one that suits the
// device. It fails only if that leaves nothing to plan with.
func (r *Resolver) fetchFor(ctx context.Context, t *Resolved) error {
	if !r.Install {
		return nil
	}
	var last error
	for _, version := range []string{t.CuDNN, t.Profile.SuggestedCuDNN()} {
		if version == "" || t.Profile.Plannable(version) != nil || version == t.CuDNN && t.Release.Bare() {
			continue
		}
		_, known := r.tried[version]
		_, last = r.obtain(ctx, version)
		if last == nil || ctx.Err() != nil {
			return last
		}
		if slices.ContainsFunc(r.libraries,
			func(lib cudnnlib.Library) bool { return t.Profile.Plannable(lib.Version) == nil }) {
			if !known {
				fmt.Fprintln(r.log, "warning:", last)
			}
			return nil
		}
	}
	return last
}

// distance says how far apart two versions are.
func distance(a, b string) int {
	apart := version.CuDNNNumber(a) - version.CuDNNNumber(b)
	return max(apart, -apart)
}
