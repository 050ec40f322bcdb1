package model

import (
	"fmt"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
)

// Coverage says how much of a script a verdict is about.
type Coverage struct {
	// Finished is whether it ran to its end, if with shortened loops.
	Finished bool `json:"finished"`
	// Unreached holds the "file.py:12" that starts each stretch of the user's code that the trace cut off.
	Unreached []string `json:"unreached"`
}

// gaps returns a clause for each way in which a trace falls short of the whole run.
func (t *trace) gaps() (clauses []string) {
	if !t.coverage.Finished {
		clauses = append(clauses, "the script "+t.stopped)
	}
	if len(t.coverage.Unreached) > 0 {
		clauses = append(clauses, "the trace did not reach "+phrase.List(t.coverage.Unreached, 5))
	}
	var loops phrase.Tally
	for _, e := range t.ofType("partial") {
		loops.Add(fmt.Sprintf("the loop at %s was ended before its data was", e.Name))
	}
	return append(clauses, loops.Texts...)
}

// A Refusal is an operator for which PyTorch would raise an error, however much memory there is.
type Refusal struct {
	Operator string `json:"operator"`
	Where    string `json:"where"`
	Reason   string `json:"reason"`
}

// firstRefusal returns nil if PyTorch takes every operator.
func (r *replayer) firstRefusal(t *trace) *Refusal {
	convolutions := map[int]string{}
	for _, c := range r.calls {
		convolutions[c.moment] = c.choice.Unsupported
	}
	for moment := range t.events {
		e := &t.events[moment]
		reason := convolutions[moment]
		if s := e.Sizes; s != nil && e.Type == "op" {
			call := torch.Call{Kernel: e.Name, Input: s.Input, Output: s.Output, ChannelsLast: s.ChannelsLast}
			reason = r.target.Rules.Release.Refuses(call)
		}
		if reason != "" {
			return &Refusal{Operator: e.Name, Where: t.places[e.Site].Line, Reason: reason}
		}
	}
	return nil
}

// closeShare is the share of the usable memory from which a fit is close.
const closeShare = 0.97

// isClose reports whether a run fits with so little to spare that what is not counted could tip it.
func (r *Report) isClose() bool {
	return r.Fits != nil && *r.Fits && float64(r.PeakBytes) >= closeShare*float64(r.UsableBytes)
}
