// Package explain says of one case where its memory goes, why, and what to
// change. Every figure is a record's, or comes from PyTorch's ledger.
package explain

import (
	"context"
	"slices"
	"sync"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/replay"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// A Question is a case to explain.
type Question struct {
	Case   conv.Case // normalised and valid
	Target bench.Target
	// Record, if set, is the case's record from a file, which is explained in place of a new one.
	Record *results.Record
	// Messages are the pasted errors, if any. They supply the capacity, and
	// the release, where Target has none.
	Messages []paste.OOM
}

// An Explanation is the answer. No list in its JSON is null.
type Explanation struct {
	Record results.Record `json:"record"`
	Diagnosis
	Remedies []Remedy `json:"remedies"` // best first
	// Match is the allocation that the pasted error's request equals, or nil.
	Match *Allocation `json:"match"`
	// Message is nil unless an error was pasted.
	Message     *Message     `json:"message"`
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
}

// An Allocation is one of a record's, with how its size comes about.
type Allocation struct {
	results.Allocation
	Arithmetic string `json:"arithmetic,omitempty"`
}

// A subject is a case on a resolved target, with its record.
type subject struct {
	bench  *bench.Bench
	target bench.Target
	setup  *replay.Target
	record *results.Record
}

func open(ctx context.Context, b *bench.Bench, c conv.Case, t bench.Target, record *results.Record) (subject, error) {
	setup, err := replay.Open(ctx, b, t)
	if err == nil && record == nil {
		record = new(results.Record)
		*record, err = b.Run(ctx, c, t)
	}
	return subject{b, t, setup, record}, err
}

// Explain answers a question. The bench should not install: many targets are tried.
func Explain(ctx context.Context, b *bench.Bench, q Question) (*Explanation, error) {
	e := &Explanation{Remedies: []Remedy{}, Warnings: []string{}}
	var err error
	if len(q.Messages) > 0 {
		if e.Message, err = readMessages(ctx, b, &q); err != nil {
			return nil, err
		}
	}
	s, err := open(ctx, b, q.Case, q.Target, q.Record)
	if err != nil {
		return nil, err
	}
	e.Record, e.Target, e.Evidence = *s.record, s.record.Target, s.record.Evidence
	e.Warnings = append(e.Warnings, s.record.Warnings...)
	e.Unchecked = append([]string{}, s.record.Doubts()...)
	outcome := torch.Run(q.Case, s.setup.Rules, s.setup.Planner)
	e.Allocations = withArithmetic(s.record, outcome.Allocations)
	e.Diagnosis = Diagnose(s.record, s.setup.Setup)

	// Remedies must fit beside whatever else the message shows on the GPU.
	pressed := s
	if e.Message != nil {
		e.Match = e.Message.settle(s, &outcome)
		e.Warnings = append(e.Warnings, e.Message.warnings...)
		if held := e.Message.HeldBytes; held > 0 {
			q.Target.Memory = max(s.record.Target.CapacityBytes-held, 1)
			if pressed, err = open(ctx, b, q.Case, q.Target, nil); err != nil {
				return nil, err
			}
		}
		e.Diagnosis = e.Message.revise(e.Diagnosis, s.record, e.Match)
	}

	// Loading a cuDNN takes longer than most plans, so other releases are planned meanwhile, and the rest in turn on one worker.
	onReleases := planReleases(ctx, s)
	var meanwhile sync.WaitGroup
	defer meanwhile.Wait()
	meanwhile.Go(onReleases.planFromNewest)
	if e.Cliffs, err = nearestCliffs(ctx, s); err != nil {
		return nil, err
	}
	if e.Trouble != NoTrouble {
		c := clinic{pressed, e.Match != nil, onReleases}
		if pressed.record != s.record {
			c.onReleases = planReleases(ctx, pressed)
		}
		if e.Remedies, err = c.remedies(ctx); err != nil {
			return nil, err
		}
	}
	for _, r := range e.Remedies[:min(len(e.Remedies), 1)] {
		e.Warnings = append(e.Warnings, slices.DeleteFunc(slices.Clone(r.Warnings), func(w string) bool { return slices.Contains(e.Warnings, w) })...)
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
		if j := slices.IndexFunc(made, func(m torch.Allocation) bool { return m.Name == a.Name && a.Bytes != nil && m.Bytes == *a.Bytes }); j >= 0 {
			list[i].Arithmetic = made[j].Arithmetic()
		}
	}
	return list
}
