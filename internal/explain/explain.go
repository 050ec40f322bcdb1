// Package explain says of one case where its memory goes, why, and what to change.
//
// [Explain] takes a request from package intake. It plans the case, diagnoses the record, sets that against any
// pasted error or log, and then plans its neighbours, remedies and other releases. [TriageOf] answers a request
// that has an error and no layer. Every figure is a record's, or comes from PyTorch's ledger.
package explain

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// An Explanation is the answer. No list in its JSON is null.
type Explanation struct {
	Record results.Record `json:"record"`
	Diagnosis
	Remedies []Remedy `json:"remedies"` // best first
	// Match is the allocation that the pasted error's request equals, or nil.
	Match *Allocation `json:"match"`
	// Message is nil unless an error was pasted.
	Message *Message `json:"message"`
	// Logged is what a program's log says of the case's passes.
	Logged []LoggedPass `json:"logged"`
	// Shown is nil unless that log tells how the case fared.
	Shown *Shown `json:"shown"`
	// HeldBytes is the request's Held. The record's capacity is what that leaves.
	HeldBytes   int64        `json:"held_bytes"`
	Allocations []Allocation `json:"allocations"`
	Cliffs      []Nearest    `json:"cliffs"`
	Releases    []Releases   `json:"releases"`
	// OnReleases holds the case's record under each known PyTorch, oldest first.
	OnReleases []results.Record `json:"-"`

	Target   results.Target   `json:"target"`
	Evidence results.Evidence `json:"evidence"`
	warning.Notes

	// isUnaccounted is set if the plan does not account for an error that was pasted or logged.
	isUnaccounted bool
	// doubts are those of Unchecked that are not the record's own.
	doubts warning.Set
}

// doubt notes a reason why the record may not be what the user's program does.
func (e *Explanation) doubt(reason string) {
	e.doubts.Add(reason)
	e.Unchecked.Add(reason)
	if e.Trouble == NoTrouble && !e.isUnaccounted {
		e.Cause = noneInThePlan + " " + needs(&e.Record)
	}
}

// An Allocation is one of a record's, with how its size comes about.
type Allocation struct {
	results.Allocation
	Arithmetic string `json:"arithmetic,omitempty"`
}

// A subject is a case on a resolved target, with its record.
type subject struct {
	target *engine.Target
	record *results.Record
}

// open resolves a target, and plans the case on it unless its record is given.
func open(ctx context.Context, e *engine.Engine, c conv.Case, spec engine.Spec,
	record *results.Record) (subject, error) {
	target, err := e.Open(ctx, spec)
	if err == nil && record == nil {
		record = new(results.Record)
		*record, err = target.Run(ctx, c)
	}
	return subject{target, record}, err
}

// Explain answers a request. The engine should not install: many targets are tried.
func Explain(ctx context.Context, eng *engine.Engine, q intake.Request) (*Explanation, error) {
	e := &Explanation{Remedies: []Remedy{}}
	e.Warnings.Add(q.Notes.Texts()...)
	if q.Log != nil {
		e.Message = newMessage(q)
	}
	e.Logged = loggedPasses(&q)
	if q.Record != nil && q.Record.IsFromTrace() {
		q.Record = nil // Its figures are in Logged, and are set beside a plan.
	}
	s, err := open(ctx, eng, q.Case, q.Target, q.Record)
	if err != nil {
		return nil, err
	}
	alone := s
	if q.Held > 0 {
		if s, err = alone.besideGiven(ctx, q.Held); err != nil {
			return nil, err
		}
	}
	e.HeldBytes = q.Held
	e.Record, e.Target, e.Evidence = *s.record, s.record.Target, s.record.Evidence
	e.Warnings.Add(s.record.Warnings...)
	e.Unchecked.Add(s.record.Doubts()...)
	outcome := s.target.Outcome(ctx, q.Case)
	e.Allocations = withArithmetic(s.record, outcome.Allocations)
	e.Diagnosis = diagnoseBeside(alone, s, q.Held)

	// Remedies must fit beside whatever else the message shows on the GPU.
	withHeldMemory := s
	if e.Message != nil {
		e.Match = e.Message.describeMatch(s, &outcome)
		e.Warnings.Add(e.Message.warnings...)
		if held := e.Message.HeldBytes; held > 0 && q.Held == 0 {
			if withHeldMemory, err = s.beside(ctx, held); err != nil {
				return nil, err
			}
		}
		e.Message.finish()
		e.revise()
	}
	for _, reason := range q.Notes.Doubts() {
		e.doubt(reason)
	}
	e.noteLogged()
	e.believeFile(&q, s.target.Profile.DeviceVer)
	if e.Match == nil {
		e.warnOfSubclass(q.Case, q.Subclass)
	}

	// Loading a cuDNN takes longer than most plans, so other releases are planned meanwhile, and the rest in turn on
	// one worker.
	onReleases := planReleases(ctx, s)
	var meanwhile sync.WaitGroup
	defer meanwhile.Wait()
	meanwhile.Go(onReleases.planFromNewest)
	if e.Cliffs, err = nearestCliffs(ctx, s); err != nil {
		return nil, err
	}
	if e.Trouble != NoTrouble && !e.claimsNoCure() && !e.isOverruled() {
		c := remedySearch{withHeldMemory, e.Match != nil, onReleases}
		if withHeldMemory.record != s.record {
			c.onReleases = planReleases(ctx, withHeldMemory)
		}
		if e.Remedies, err = c.remedies(ctx); err != nil {
			return nil, err
		}
	}
	if len(e.Remedies) > 0 {
		cure := &e.Remedies[0].record
		for _, text := range cure.Warnings {
			isPlaced := slices.Contains(e.Warnings, text) || slices.Contains(cure.Doubts(), cure.AsDoubt(text))
			e.Warnings.Add(phrase.Either(isPlaced, "", "with the cure, ") + text)
		}
	}
	e.OnReleases, err = onReleases.records()
	e.Releases = runs(s, e.OnReleases)
	return e, err
}

// withArithmetic returns a record's allocations, with the arithmetic of those that the ledger makes too.
func withArithmetic(r *results.Record, made []torch.Allocation) []Allocation {
	list := make([]Allocation, len(r.Allocations))
	for i, a := range r.Allocations {
		list[i].Allocation = a
		isIt := func(m torch.Allocation) bool { return m.Name == a.Name && a.Bytes != nil && m.Bytes == *a.Bytes }
		if m := each.Find(made, isIt); m != nil {
			list[i].Arithmetic = m.Arithmetic()
		}
	}
	return list
}

// warnOfSubclass says that a subclass may do more than its printed form shows.
func (e *Explanation) warnOfSubclass(c conv.Case, subclass string) {
	if subclass == "" {
		return
	}
	doubt := subclass + " is a subclass, and may pad or change its input by itself"
	e.doubt(doubt)
	advice := "; give --input as the convolution gets it"
	if cases := intake.WithOwnPadding(c, subclass); len(cases) > 1 {
		advice += fmt.Sprintf(", which is %v if it pads to keep the size", cases[1].InputShape())
	}
	e.Warnings.Add(doubt + advice)
}
