// Package trace talks to the Python that runs a user's model or script.
//
// A [Subject] names the code, and a [Session] loads it once. Each [Request] then runs it in a process of its own,
// which sends an [Event] for every operator, allocation and free. Those make a [Trace], which package replay counts.
// What the code asks on the way, such as how much memory is free, goes to the caller's [Ledger].
package trace

import (
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/sandbox"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/results"
)

// A Trace is the record of one process. That of a run's first process leads to the others: see [Trace.Processes].
type Trace struct {
	Subject Subject
	Request Request // with its defaults filled in
	Events  []Event
	Places  map[int]Place // by an event's Site
	// Stopped says how the run was cut short, or is "".
	Stopped string
	Account Account
	// Effects are what the code tried to do outside its run. Files are named without their absolute paths.
	Effects sandbox.Effects

	// Layouts and MayCatch tell where the code's path depends on the target: the layouts that it was told,
	// and whether it ran an operator at a place where it may catch out-of-memory.
	Layouts  []Layout
	MayCatch bool

	Life     Life
	first    *Trace // nil in the first process
	children []*Trace
}

// A Layout is what the traced code was told of the layout of a convolution's results.
type Layout struct {
	Conv         *Convolution
	ChannelsLast bool
}

// OfType returns the trace's events of one type, in order.
func (t *Trace) OfType(wanted Type) (events []*Event) {
	for i := range t.Events {
		if t.Events[i].Type == wanted {
			events = append(events, &t.Events[i])
		}
	}
	return events
}

// IsGuarded reports whether the code ran under convcliff.guard().
func (t *Trace) IsGuarded() bool { return len(t.OfType(Guard)) > 0 }

// Trains reports whether the code ran a backward pass.
func (t *Trace) Trains() bool {
	return slices.ContainsFunc(t.Events, func(e Event) bool { return e.Phase == Backward })
}

// Blocks returns the names of the called modules that have modules inside.
func (t *Trace) Blocks() []string {
	return each.Map(t.OfType(Block), func(e *Event) string { return e.Name })
}

// Batch returns the batch of a model's first input, or the largest of a script's DataLoaders, or else 0.
func (t *Trace) Batch() int64 {
	if len(t.Request.Inputs) > 0 {
		return t.Request.Inputs[0].Shape[0]
	}
	return each.Most(t.OfType(Loader), func(e *Event) int64 { return e.Batch })
}

// HasOperator reports whether any of the events is an operator.
func HasOperator(events []Event) bool {
	return slices.ContainsFunc(events, func(e Event) bool { return e.Type == Op })
}

// gaveUp reports whether the code was told that it is out of memory, and did nothing more on the GPU.
func (t *Trace) gaveUp() bool {
	for moment := range slices.Backward(t.Events) {
		if t.Events[moment].Type == Caught {
			return !HasOperator(t.Events[moment:])
		}
	}
	return false
}

// Unseen lists what Python said that it could not count exactly.
func (t *Trace) Unseen() []report.Unseen {
	list := []report.Unseen{}
	for _, e := range t.OfType(Unseen) {
		u := report.Unseen{Name: e.Name, Reason: e.Reason, Text: e.Text, Where: results.Text(t.Places[e.Site].Line)}
		if u.Reason == report.UnseenScratch {
			u.Text = "any scratch memory of its kernel is not counted"
		}
		list = append(list, u)
	}
	return list
}

// putTargetFirst moves the making of the target to just after that of the inputs, where a training loop has it.
func (t *Trace) putTargetFirst() {
	events := t.Events
	start := slices.IndexFunc(events, func(e Event) bool { return e.Type == Start }) + 1
	for i := start; i < len(events); i++ {
		if e := events[i]; e.Kind == LateTarget {
			e.Kind = report.Inputs
			copy(events[start+1:], events[start:i])
			events[start] = e
			start++
		}
	}
}
