package replay

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
)

// coverage says how much of the script was run.
func coverage(a trace.Account) report.Coverage {
	c := report.Coverage{Finished: a.Finished, Unreached: append([]string{}, a.Unreached...), Loops: []report.Loop{}}
	var training []trace.LoopRun
	var others []string
	for _, l := range a.Loops {
		if l.IsShortened() {
			c.Loops = append(c.Loops, l.Loop)
		}
		switch {
		case l.Trains && a.StepsTaken > 0:
			training = append(training, l)
		case l.Of == nil || *l.Of > 1:
			others = append(others, describeLoop(l, a.StepsTaken > 0))
		}
	}
	parts := others[:min(len(others), 3)]
	if len(others) > len(parts) {
		parts = append(slices.Clone(parts), phrase.Count(len(others)-len(parts), "more loop"))
	}
	if slices.ContainsFunc(training, func(l trace.LoopRun) bool { return l.HasBatches && !l.ReadAll && !l.IsSettled }) {
		parts = append(slices.Clone(parts), "training batches that were not read are taken to be like the first")
	}
	if a.StepsTaken > 0 {
		parts = append([]string{describeSteps(a, training)}, parts...)
	}
	c.Summary = strings.Join(parts, "; ")
	return c
}

// describeSteps spells how much of the training ran, given its loops.
func describeSteps(a trace.Account, loops []trace.LoopRun) string {
	isOpen, ranLast, alike := !a.Finished, a.Finished, len(loops) > 0
	for _, l := range loops {
		isOpen, ranLast, alike = isOpen || l.Of == nil, ranLast && l.RanLast, alike && (l.Alike || l.IsOuter)
	}
	taken := number(a.StepsTaken)
	text := taken + " of " + number(a.StepsTaken+a.StepsSkipped) + " steps"
	switch {
	case isOpen:
		text = taken + " of an unknown number of steps"
	case a.StepsSkipped == 0:
		return phrase.Either(a.StepsTaken == 1, "the only step", "all "+taken+" steps")
	case ranLast:
		text += ", first and last"
	}
	if len(loops) == 0 {
		return text
	}
	return text + phrase.Either(alike, ", all alike", ", not all alike")
}

// describeLoop spells how much of a loop that takes no steps ran.
func describeLoop(l trace.LoopRun, isValidation bool) string {
	noun := phrase.Either(isValidation, " validation batches", phrase.Either(l.HasBatches, " batches", " turns")) +
		" at " + l.Where
	switch {
	case l.Of == nil:
		return "the first " + number(l.Ran) + noun
	case !l.IsShortened():
		return "all " + number(l.Ran) + noun
	}
	return number(l.Ran) + " of " + number(*l.Of) + noun +
		phrase.Either(l.HasBatches && l.ReadAll && l.RanLast, ", and the shapes of the rest", "")
}

// isOpenEnded reports whether the real run may take more steps than the trace accounts for.
func isOpenEnded(t *trace.Trace) bool {
	return t.Subject.Model != nil || !t.Account.Finished ||
		slices.ContainsFunc(t.Account.Loops, func(l trace.LoopRun) bool { return l.Of == nil || !l.RanLast })
}

func number(n int64) string { return phrase.Number(int(n)) }
