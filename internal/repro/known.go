package repro

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// An objection is a reason not to file a report: a maintainer would close it.
type objection struct {
	text   string // a few sentences
	source string // the public issue, as "pytorch/pytorch#95024", or ""
}

// address returns that of the public issue, or "". GitHub leads from there to a pull request too.
func (o *objection) address() string {
	repository, number, found := strings.Cut(o.source, "#")
	if !found {
		return ""
	}
	return "https://github.com/" + repository + "/issues/" + number
}

// objection says that the fault is known, deliberate or already mended, or returns nil.
func (r *Report) objection() *objection {
	if r.Owner == "" {
		return nil
	}
	if f := r.knownFault(); f != nil {
		text := "It is known: " + f.String() + "."
		if f.MendedIn != "" {
			text += " It is mended in " + f.MendedIn + "."
		}
		return &objection{text, f.Source}
	}
	if rule := r.knownRule(); rule != nil {
		text := "It is deliberate. " + rule.Why
		if rule.Source != "" {
			text += " It is known as " + rule.Source + "."
		}
		if rule.LiftedIn != "" {
			text += " It is gone in " + rule.LiftedIn + "."
		}
		return &objection{text, rule.Source}
	}
	if name := r.mendedIn(); name != "" {
		return &objection{text: "It is already mended: " + name + " is not affected."}
	}
	return nil
}

// knownFault returns one that the bad case meets and the good one does not, or nil.
func (r *Report) knownFault() *torch.Fault {
	onlyBad := r.bad.record
	onlyBad.Faults = slices.DeleteFunc(slices.Clone(onlyBad.Faults),
		func(id string) bool { return r.good != nil && slices.Contains(r.good.record.Faults, id) })
	return words.KnownFault(&onlyBad)
}

// knownRule returns the deliberate rule that is the bad case's cause, or nil.
func (r *Report) knownRule() *torch.KnownRule {
	for _, rule := range torch.KnownRules() {
		if r.Owner == explain.PyTorch && rule.Rule == r.bad.record.RuleID() {
			return &rule
		}
	}
	return nil
}

// mendedIn names the owner's newest release that was tried, if that is shown to be free of the fault.
func (r *Report) mendedIn() string {
	key, records := "cudnn", r.onCuDNNs
	if r.Owner == explain.PyTorch {
		key, records = "torch", r.explanation.OnReleases
	}
	if len(records) == 0 || r.isOfTime() {
		return ""
	}
	newest, bad := &records[len(records)-1], &r.bad.record
	isNewer := version.Compare(newest.Get(key), bad.Get(key)) > 0
	isCertain := newest.Backend != bad.Backend || len(newest.Doubts())+len(bad.Doubts()) == 0
	losesTensorCores := bad.HasTensorCores() && !newest.HasTensorCores()
	if !isNewer || !isCertain || losesTensorCores || len(newest.Faults) > 0 || r.affects(newest) {
		return ""
	}
	return results.NameValue(key, newest.Get(key))
}

// isOfTime reports whether a time is what got worse, which planning cannot show.
func (r *Report) isOfTime() bool { return slices.Contains(r.request.kinds, results.KindTime) }

// affects reports whether another record of the bad case has its fault.
func (r *Report) affects(other *results.Record) bool {
	if r.request.bisection != nil && !r.isOfTime() {
		return !results.Pair{Before: &r.good.record, After: &r.bad.record}.IsMendedIn(other)
	}
	return explain.Shares(&r.bad.record, other, r.bad.target)
}

// addsHazard reports whether another target exposes a model to a known fault that the bad case's does not.
func (r *Report) addsHazard(other results.Target) bool {
	hazards := func(t results.Target) []string {
		env := r.bad.target.Rules
		env.CuDNN = t.CuDNN
		if release, err := torch.Lookup(t.Torch); err == nil {
			env.Release = release
		}
		return torch.Hazards(env, r.bad.record.Case.Dims)
	}
	own := hazards(r.bad.record.Target)
	return slices.ContainsFunc(hazards(other), func(id string) bool { return !slices.Contains(own, id) })
}

// dropUnsafeWorkarounds leaves out the remedies that help this case, but lead into another known fault.
func (r *Report) dropUnsafeWorkarounds() {
	e := r.explanation
	e.Remedies = slices.DeleteFunc(e.Remedies, func(remedy explain.Remedy) bool {
		leavesCuDNN := r.bad.record.Backend == results.BackendCuDNN && remedy.Backend == results.BackendNative
		return leavesCuDNN || r.addsHazard(remedy.Target)
	})
}

// wayBack returns the good record of a regression between releases, if going back to it is a sound workaround.
func (r *Report) wayBack() *results.Record {
	if r.request.bisection == nil {
		return nil
	}
	good := &r.good.record
	release := r.bad.target.Rules.Release
	// PyTorch refuses a cuDNN that is older than the one it ships.
	loads := r.request.bisection.key == "torch" || release.Bare() || version.Compare(good.Target.CuDNN, release.CuDNN) >= 0
	if !loads || good.Status != results.OK || len(good.Faults)+len(good.Doubts()) > 0 || r.addsHazard(good.Target) {
		return nil
	}
	return good
}
