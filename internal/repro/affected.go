package repro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// An affliction says whether the bad case has the report's fault under some release.
type affliction string

const (
	affected     affliction = "yes"
	unaffected   affliction = "no"
	otherFault   affliction = "another fault" // it fails, or changes its back end, in another way
	cannotBeTold affliction = "unknown"
)

// afflictionOf is the one meaning of "affected" in a report. other is the bad case under another release.
func (r *Report) afflictionOf(other *results.Record) affliction {
	bad := &r.bad.record
	staysOnCuDNN := bad.Backend == results.BackendCuDNN && other.Backend == results.BackendCuDNN
	hasOtherPlans := other.Substituted() && !bad.Substituted() || other.Outdated() && !bad.Outdated()
	switch {
	case staysOnCuDNN && r.Owner == explain.CuDNN && hasOtherPlans:
		return cannotBeTold
	case r.isFreeOfFault(other):
		return unaffected
	case other.Status != results.OK && other.Status != bad.Status, other.Backend != bad.Backend && other.Backend != "":
		return otherFault
	case other.PeakIs == results.PeakAtLeast && bad.PeakIs != results.PeakAtLeast:
		return cannotBeTold
	}
	return affected
}

// isFreeOfFault reports whether a record lacks what parts the bad case from the good one. For a regression, that is
// the rule by which compare calls a release mended. With no such difference, it goes by the bad case's own trouble.
func (r *Report) isFreeOfFault(other *results.Record) bool {
	switch fault := r.knownFault(); {
	case fault != nil:
		return other.Status == results.OK && !slices.Contains(other.Faults, fault.ID)
	case r.request.isOfTime || r.cliff == nil && len(r.regressions) == 0:
		return !explain.Shares(r.badAlone(), other, r.bad.target)
	case r.cliff == nil:
		return results.Pair{Before: &r.good.record, After: &r.bad.record}.IsMendedIn(other)
	}
	good := &r.good.record
	there, _ := results.Between(r.axis, good, other)
	inBoth := func(kind results.Kind) bool {
		return slices.Contains(there.Kinds, kind) && slices.Contains(r.cliff.Kinds, kind)
	}
	isAlike := inBoth(results.KindTensorCores) && other.LacksTensorCores() ||
		inBoth(results.KindMemory) && r.worsens(results.MetricPeak) && *there.Ratio > 1
	leavesCuDNN := good.Backend == results.BackendCuDNN && other.Backend != results.BackendCuDNN
	return other.Status == results.OK && !leavesCuDNN && !isAlike
}

// underReleases returns the bad case under each release of "cudnn" or "torch" that was tried, oldest first.
func (r *Report) underReleases(key string) []results.Record {
	if key == "cudnn" {
		return r.onCuDNNs
	}
	var records []results.Record
	if r.history != nil && r.axis == key {
		records = r.line
	}
	records = each.Distinct(slices.Concat(records, r.explanation.OnReleases),
		func(o results.Record) string { return o.Target.Torch })
	slices.SortFunc(records, func(a, b results.Record) int { return version.Compare(a.Target.Torch, b.Target.Torch) })
	return records
}

// A span is some releases that follow each other, and of which the same is said.
type span struct {
	from, to string
	cells    []string
}

func (s span) String() string { return torch.Span(s.from, s.to) }

// spans joins the records that give the same cells, where no known release between them is left out.
func (r *Report) spans(key string, cellsOf func(*results.Record) []string) (list []span) {
	for _, record := range r.underReleases(key) {
		release, cells := record.Get(key), cellsOf(&record)
		if n := len(list); n > 0 && slices.Equal(list[n-1].cells, cells) &&
			len(results.ReleasesBetween(key, list[n-1].to, release)) == 0 {
			list[n-1].to = release
		} else {
			list = append(list, span{release, release, cells})
		}
	}
	return list
}

// releaseTable says for each span of releases whether it is affected, and how it runs the case.
func (r *Report) releaseTable(key string) *doc.Table {
	t := doc.NewTable(results.Product(key), "affected", "result", "algorithm", "workspace, bytes", "peak", "evidence")
	for _, s := range r.spans(key, func(o *results.Record) []string {
		workspace := exact(o.WorkspaceBytes)
		if passes := r.changedPasses(); len(passes) > 0 {
			size := func(p results.PassChange) string {
				return string(p.Pass) + " " + exact(o.PassOf(p.Pass).WorkspaceBytes)
			}
			workspace = strings.Join(each.Map(passes, size), "; ")
		}
		evidence := phrase.Either(o.Substituted(), "planned by a substitute cuDNN", string(o.Evidence))
		return []string{string(r.afflictionOf(o)), words.Outcome(o), r.algorithm(o), workspace, words.Peak(o), evidence}
	}) {
		t.Add(append([]string{s.String()}, s.cells...)...)
	}
	return t
}

// releasesThatAre lists those with one affliction: "cuDNN 9.19.0 to 9.20.0, 9.24.1; PyTorch 2.11.0".
func (r *Report) releasesThatAre(wanted affliction) string {
	var parts []string
	for _, key := range []string{"cudnn", "torch"} {
		var names []string
		for _, s := range r.spans(key, func(o *results.Record) []string { return []string{string(r.afflictionOf(o))} }) {
			if s.cells[0] == string(wanted) {
				names = append(names, s.String())
			}
		}
		if names != nil {
			parts = append(parts, results.NameValue(key, strings.Join(names, ", ")))
		}
	}
	return strings.Join(parts, "; ")
}

// Newest says whether the newest releases are still affected, or returns "" if there is no fault.
func (r *Report) Newest() string {
	if r.Owner == "" {
		return ""
	}
	var text []string
	if r.request.isOfTime {
		text = append(text, "A time needs a GPU, so what follows compares only plans and workspaces.")
	}
	if n := len(r.onCuDNNs); n > 0 {
		newest := &r.onCuDNNs[n-1]
		text = append(text, r.describeRelease("cuDNN "+newest.Target.CuDNN+", the newest tried,", newest))
		known := version.NewestCuDNN()
		if version.Compare(known, newest.Target.CuDNN) > 0 && r.bad.target.Profile.Plannable(known) == nil {
			text = append(text, "cuDNN "+known+" exists, and was not tried.")
		}
	}
	if all := r.underReleases("torch"); len(all) > 0 && (r.Owner == explain.PyTorch || len(r.onCuDNNs) == 0) {
		newest := &all[len(all)-1]
		text = append(text, r.describeRelease("PyTorch "+newest.Target.Torch+", the newest known,", newest))
	}
	if len(text) == 0 {
		return "Unknown: no cuDNN that can plan for this GPU is installed."
	}
	return strings.Join(text, " ")
}

// describeRelease says in a sentence whether a release is affected, and how it runs the case.
func (r *Report) describeRelease(name string, record *results.Record) string {
	verdict := map[affliction]string{affected: "is still affected", unaffected: "is not affected",
		otherFault: "goes wrong in another way", cannotBeTold: "cannot be judged here"}[r.afflictionOf(record)]
	if record.Status != results.OK {
		return fmt.Sprintf("%s %s: %s (%s).", name, verdict, words.Outcome(record), words.Known(record))
	}
	return fmt.Sprintf("%s %s: it runs with %s, at a peak of %s (%s).",
		name, verdict, r.algorithm(record), words.Peak(record), words.Known(record))
}
