package repro

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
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

// objection says that the fault is known, deliberate, too small or already mended, or returns nil.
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
	if r.isTooSmall() {
		return &objection{text: fmt.Sprintf("It is too small to be worth filing: the case takes %s more, on a card of %s.",
			units.Bytes(r.extraBytes()), units.Bytes(r.bad.record.Target.CapacityBytes))}
	}
	if name := r.mendedIn(); name != "" {
		return &objection{text: "It is already mended: " + name + " is not affected."}
	}
	return nil
}

// knownFault returns one that the bad case meets and the good one does not, or nil.
func (r *Report) knownFault() *torch.Fault { return words.KnownFault(r.badAlone()) }

// knownRule returns the deliberate rule that is the bad case's cause, or nil.
func (r *Report) knownRule() *torch.KnownRule {
	return each.Find(torch.KnownRules(), func(rule torch.KnownRule) bool {
		return r.Owner == explain.PyTorch && rule.Rule == r.badAlone().RuleID()
	})
}

// mendedIn names the owner's newest release that was tried, if that is shown to be free of the fault.
func (r *Report) mendedIn() string {
	key := phrase.Either(r.Owner == explain.PyTorch, "torch", "cudnn")
	records := r.underReleases(key)
	if len(records) == 0 || r.request.isOfTime {
		return ""
	}
	newest, bad := &records[len(records)-1], &r.bad.record
	isNewer := version.Compare(newest.Get(key), bad.Get(key)) > 0
	isCertain := newest.Backend != bad.Backend || len(newest.Doubts())+len(r.doubtsOfBad()) == 0
	losesTensorCores := bad.HasTensorCores() && !newest.HasTensorCores()
	if !isNewer || !isCertain || losesTensorCores || len(newest.Faults) > 0 || r.afflictionOf(newest) != unaffected {
		return ""
	}
	return results.NameValue(key, newest.Get(key))
}

// doubtsOfBad lists why the bad record may not be its target's own. That a crash leaves no figures is no such reason.
func (r *Report) doubtsOfBad() []string {
	bad := r.bad.record
	if bad.Status == results.Crashed || bad.Status == results.Timeout {
		bad.Status = results.Unsupported
	}
	return bad.Doubts()
}

// Extra memory is not worth a report if it is under this size, and under this share of the card.
const (
	smallBytes = 256 * units.MiB
	smallShare = 0.01
)

// isTooSmall reports whether all that gets worse is memory, and by too little to matter.
func (r *Report) isTooSmall() bool {
	bad := &r.bad.record
	return r.isOfMemoryAlone() && bad.PeakIs != results.PeakAtLeast &&
		float64(r.extraBytes()) < min(smallBytes, smallShare*float64(bad.Target.CapacityBytes))
}
