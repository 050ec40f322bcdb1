package repro

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// A bisection looks for the release of cuDNN or PyTorch in which one case got worse.
type bisection struct {
	key   string       // "cudnn" or "torch"
	asked results.Pair // the regression as it was given
	// tried holds the case's record under each release that has one, oldest first.
	tried []results.Record
	// skipped says why a release in the range could not be judged.
	skipped map[string]string
}

// newBisection returns nil unless the bad record is the good one's case under a later release, and all else is equal.
func newBisection(good, bad *results.Record) *bisection {
	older, newer := good.UsualTarget(), bad.UsualTarget()
	b := &bisection{key: "cudnn", asked: results.Pair{Before: good, After: bad}, skipped: map[string]string{}}
	if older.Torch != newer.Torch {
		b.key = "torch"
		bothShipped := hasShippedCuDNN(older) && hasShippedCuDNN(newer)
		if older.CuDNN != newer.CuDNN && !bothShipped {
			return nil
		}
	}
	older.Torch, older.CuDNN = newer.Torch, newer.CuDNN
	if older != newer || !good.Case.Equal(bad.Case) || version.Compare(good.Get(b.key), bad.Get(b.key)) >= 0 {
		return nil
	}
	b.tried = []results.Record{private(*good), private(*bad)}
	if b.history() == nil {
		return nil
	}
	return b
}

func hasShippedCuDNN(t results.Target) bool {
	release, err := torch.Lookup(t.Torch)
	return err == nil && release.CuDNN == t.CuDNN
}

// place returns where a release is, or belongs, among those tried.
func (b *bisection) place(release string) (at int, tried bool) {
	return slices.BinarySearchFunc(b.tried, release,
		func(r results.Record, release string) int { return version.Compare(r.Get(b.key), release) })
}

// ends returns the last good record before the bad one that was asked about, and the record after it.
func (b *bisection) ends() (good, bad *results.Record) {
	first, _ := b.place(b.asked.Before.Get(b.key))
	at, _ := b.place(b.asked.After.Get(b.key))
	for at-1 > first && !b.asked.IsMendedIn(&b.tried[at-1]) {
		at--
	}
	return &b.tried[at-1], &b.tried[at]
}

// history returns what compare says of the ends among all that was tried, or nil if it finds no regression there.
func (b *bisection) history() *results.History {
	c, err := results.CompareBy(b.tried, b.key)
	if err != nil {
		return nil
	}
	_, bad := b.ends()
	return each.First(c.Histories, func(h *results.History) bool { return h.Bad.To == bad.Get(b.key) })
}

// add takes in a release's record. Within the range, one that cannot be judged is skipped.
func (b *bisection) add(r results.Record) {
	release, good, bad := r.Get(b.key), b.asked.Before, b.asked.After
	at, tried := b.place(release)
	if tried {
		return
	}
	within := version.Compare(good.Get(b.key), release) < 0 && version.Compare(release, bad.Get(b.key)) < 0
	// PyTorch's rules settle the back end, whichever cuDNN plans.
	inDoubt := len(r.Doubts()) > 0 && good.Backend == bad.Backend
	likeBad := r.Backend == bad.Backend && (r.Status == bad.Status || r.Status == results.OK)
	switch {
	case within && inDoubt:
		b.skipped[release] = r.Doubts()[0]
	case within && !b.asked.IsMendedIn(&r) && !likeBad:
		b.skipped[release] = "the case goes wrong there in another way"
	default:
		delete(b.skipped, release)
		b.tried = slices.Insert(b.tried, at, private(r))
	}
}

// A trial plans the case under one release.
type trial func(release string) (results.Record, error)

// try adds a release's record. Only an interruption is an error.
func (b *bisection) try(ctx context.Context, plan trial, release string) error {
	r, err := plan(release)
	if err == nil {
		b.add(r)
	} else {
		b.skipped[release] = err.Error()
	}
	return ctx.Err()
}

// halve tries the middle of the releases that remain between the ends, until none does.
func (b *bisection) halve(ctx context.Context, plan trial) error {
	asked := map[string]bool{}
	for {
		h := b.history()
		if h == nil {
			return nil
		}
		remaining := slices.DeleteFunc(h.Bad.Untried, func(release string) bool { return asked[release] })
		if len(remaining) == 0 {
			return nil
		}
		middle := remaining[(len(remaining)-1)/2]
		asked[middle] = true
		if err := b.try(ctx, plan, middle); err != nil {
			return err
		}
	}
}

// canPlanAgain reports whether a record can be judged beside new plans.
func canPlanAgain(r *results.Record) bool {
	current := r.Evidence == results.Planned && !r.Outdated()
	return r.Target.Runner == "" && (current || r.Evidence == results.Derived)
}

// Bisect narrows a regression between two releases to its last good and first bad one, as far as it can.
// It tries each release that this machine can plan for as it is. With Install, it then fetches the
// middle one of those that remain, again and again. Any other request is left as it is.
func (r *Request) Bisect(ctx context.Context, options engine.Options) error {
	b := r.bisection
	if b == nil || !canPlanAgain(b.asked.Before) || !canPlanAgain(b.asked.After) {
		return nil
	}
	if err := r.tryWhatIsHere(ctx, options); err != nil {
		return err
	}
	r.couldBisect = !options.Install
	if options.Install {
		e := engine.New(options)
		defer e.Close()
		fetchAndPlan := func(release string) (results.Record, error) {
			spec := r.specUnder(release)
			if b.key == "torch" && spec.CuDNN == "" {
				shipped, _ := torch.Lookup(release) // It is a known release.
				spec.CuDNN = shipped.CuDNN          // Named, so that no substitute is fetched.
			}
			return e.Run(ctx, r.Bad.Case, spec)
		}
		if err := b.halve(ctx, fetchAndPlan); err != nil {
			return err
		}
	}
	if b.history() == nil { // It grew by steps that are each too small to be news.
		b.tried = []results.Record{private(*b.asked.Before), private(*b.asked.After)}
	}
	good, bad := b.ends()
	r.Good, r.Bad = r.questionOf(*good), r.questionOf(*bad)
	return nil
}

func (r *Request) tryWhatIsHere(ctx context.Context, options engine.Options) error {
	options.Install = false
	e := engine.New(options)
	defer e.Close()
	b, releases := r.bisection, remedy.InstalledCuDNNs()
	if b.key == "torch" {
		good := b.asked.Before.Target.Torch
		releases = torch.Versions(func(r torch.Release) bool { return version.Compare(r.Version, good) > 0 })
	}
	plan := func(release string) (results.Record, error) { return e.Run(ctx, r.Bad.Case, r.specUnder(release)) }
	for _, release := range releases {
		if _, tried := b.place(release); tried {
			continue
		}
		if err := b.try(ctx, plan, release); err != nil {
			return err
		}
	}
	return nil
}

// specUnder returns the target under another release. A PyTorch has the cuDNN that it ships, unless the
// records both have one that they do not ship.
func (r *Request) specUnder(release string) engine.Spec {
	b, spec := r.bisection, r.Bad.Target
	switch {
	case b.key == "cudnn":
		spec.CuDNN = release
	case hasShippedCuDNN(b.asked.Before.Target) && hasShippedCuDNN(b.asked.After.Target):
		spec = spec.UnderRelease(release)
	default:
		spec.Torch, spec.CuDNN = release, b.asked.After.Target.CuDNN
	}
	return spec
}

func (r *Request) questionOf(record results.Record) intake.Request {
	return intake.Request{Case: record.Case, Target: r.specUnder(record.Get(r.bisection.key)), Record: &record,
		Program: r.Bad.Program}
}
