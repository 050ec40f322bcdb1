// Package explain says of one case where its memory goes, why, and what to
// change. Every figure is a record's, or comes from PyTorch's ledger.
package explain

import (
	"context"
	"slices"
	"sync"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// A Question is a case to explain.
type Question struct {
	Case   conv.Case // normalised and valid
	Target engine.Spec
	// Record, if set, is the case's record from a file, which is explained in place of a new one.
	Record *results.Record
	// Stated is what the pasted text says of the target. [Settle] takes from it what Target leaves open.
	Stated Stated
	// Log has the pasted errors, or is nil. Its request may choose the release, where Target has none.
	Log *paste.Log
	// Program is the log of a program that the case comes from, or nil.
	Program *logs.Log
	// Subclass is the name of the layer's class, unless that is one of torch.nn's own.
	Subclass string
	// Found says how [Question.Search] chose the case among a model's layers, or is "".
	Found string
	// Held is what the rest of the program holds beside the case's own buffers, in bytes, or 0.
	// The case is planned in what that leaves of the capacity.
	Held int64

	// doubts say why the case or the target may not be the text's own.
	doubts []string
}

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
	// HeldBytes is the question's Held. The record's capacity is what that leaves.
	HeldBytes   int64        `json:"held_bytes"`
	Allocations []Allocation `json:"allocations"`
	Cliffs      []Nearest    `json:"cliffs"`
	Releases    []Releases   `json:"releases"`
	// OnReleases holds the case's record under each known PyTorch, oldest first.
	OnReleases []results.Record `json:"-"`

	Target   results.Target   `json:"target"`
	Evidence results.Evidence `json:"evidence"`
	Warnings []string         `json:"warnings"`
	// Unchecked says why the answer may not be the target's own.
	Unchecked []string `json:"unchecked"`

	// isUnaccounted is set if the plan does not account for an error that was pasted or logged.
	isUnaccounted bool
	// doubts are those of Unchecked that are not the record's own.
	doubts []string
}

// doubt notes a reason why the record may not be what the user's program does.
func (e *Explanation) doubt(reason string) {
	if slices.Contains(e.doubts, reason) {
		return
	}
	e.doubts, e.Unchecked = append(e.doubts, reason), append(e.Unchecked, reason)
	if e.Trouble == NoTrouble && !e.isUnaccounted {
		e.Cause = cannotTell(e.Unchecked) + " " + needs(&e.Record)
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

// Explain answers a question. The engine should not install: many targets are tried.
func Explain(ctx context.Context, b *engine.Engine, q Question) (*Explanation, error) {
	e := &Explanation{Remedies: []Remedy{}, Warnings: []string{}}
	var err error
	if q.Log != nil {
		if e.Message, err = readMessage(ctx, b, &q); err != nil {
			return nil, err
		}
	}
	s, err := open(ctx, b, q.Case, q.Target, q.Record)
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
	e.Warnings = append(e.Warnings, s.record.Warnings...)
	e.Unchecked = append([]string{}, s.record.Doubts()...)
	outcome := s.target.Outcome(ctx, q.Case)
	e.Allocations = withArithmetic(s.record, outcome.Allocations)
	e.Diagnosis = diagnoseBeside(alone, s, q.Held)

	// Remedies must fit beside whatever else the message shows on the GPU.
	withHeldMemory := s
	if e.Message != nil {
		e.Match = e.Message.settle(s, &outcome)
		e.Warnings = append(e.Warnings, e.Message.warnings...)
		if held := e.Message.HeldBytes; held > 0 && q.Held == 0 {
			if withHeldMemory, err = s.beside(ctx, held); err != nil {
				return nil, err
			}
		}
		e.Message.finish(q)
		e.revise()
	}
	for _, reason := range q.doubts {
		e.doubt(reason)
	}
	e.noteLogged(q.Program)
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
	if e.Trouble != NoTrouble {
		c := remedySearch{withHeldMemory, e.Match != nil, onReleases}
		if withHeldMemory.record != s.record {
			c.onReleases = planReleases(ctx, withHeldMemory)
		}
		if e.Remedies, err = c.remedies(ctx); err != nil {
			return nil, err
		}
	}
	if len(e.Remedies) > 0 {
		for _, warning := range e.Remedies[0].Warnings {
			if !slices.Contains(e.Warnings, warning) {
				e.Warnings = append(e.Warnings, warning)
			}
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
		if j := slices.IndexFunc(made,
			func(m torch.Allocation) bool { return m.Name == a.Name && a.Bytes != nil && m.Bytes == *a.Bytes }); j >= 0 {
			list[i].Arithmetic = made[j].Arithmetic()
		}
	}
	return list
}
