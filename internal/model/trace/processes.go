package trace

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// A Life says when a process ran, by the Order of the run's events. The first process has the zero value.
type Life struct {
	// Name tells a child from others: "train.py", or "started at folds.py:10".
	Name string
	// From and To are when its parent started it and waited for it, if that is known: its own first and last
	// events depend on how fast it was.
	From, To int
}

// Processes returns a trace for each process of t's run, in the order in which they started.
func (t *Trace) Processes() []*Trace {
	first := cmp.Or(t.first, t)
	return append([]*Trace{first}, first.children...)
}

// Overlaps reports whether t's process was running on the same GPU when a later one started.
func (t *Trace) Overlaps(later *Trace) bool {
	isRunning := t.first == nil || t.Life.To > later.Life.From
	return t.Life.From < later.Life.From && isRunning && t.gpu() == later.gpu()
}

func (t *Trace) gpu() string {
	for _, e := range t.OfType(Allocator) {
		return cmp.Or(e.Text, "0")
	}
	return "0"
}

// NothingOnGPU is what to say of a run that does not use it.
const NothingOnGPU = "nothing was put on the GPU; a script must move its model there, with .cuda() or .to(device)"

// UsesGPU reports whether any process of the run put something on the GPU.
func (t *Trace) UsesGPU() bool {
	return slices.ContainsFunc(t.Processes(), func(p *Trace) bool { return HasOperator(p.Events) })
}

// A family sorts the events of one run by their process. runner/children.py is its other half.
type family struct {
	members  map[int]*member // by their events' Process
	ledgerOf func(*Trace) Ledger
	order    int
}

type member struct {
	*Trace
	ledger   Ledger
	end      *Event
	isReaped bool
	forkOf   *member
}

func newFamily(first *Trace, ledgerOf func(*Trace) Ledger) *family {
	return &family{members: map[int]*member{0: {Trace: first, ledger: ledgerOf(first)}}, ledgerOf: ledgerOf}
}

func (f *family) member(id int) *member {
	if f.members[id] == nil {
		first := f.members[0].Trace
		child := &Trace{Subject: first.Subject, Request: first.Request, Places: map[int]Place{},
			Life: Life{From: f.order, To: math.MaxInt}, first: first}
		first.children = append(first.children, child)
		f.members[id] = &member{Trace: child, ledger: f.ledgerOf(child)}
	}
	return f.members[id]
}

// senderOf numbers an event, notes what it says of a process's life, and returns the process that sent it.
func (f *family) senderOf(e *Event) *member {
	f.order++
	e.Order = f.order
	sender := f.member(e.Process)
	switch e.Type {
	case started:
		child := f.member(e.Child)
		child.Life.Name = cmp.Or(child.Life.Name, "started at "+e.Text)
	case forked:
		sender.forkOf = f.member(e.Parent)
	case named:
		sender.Life.Name = cmp.Or(e.Name, sender.Life.Name)
	case reaped:
		child := f.member(e.Child)
		child.Life.To, child.isReaped = e.Order, true
	case ended:
		sender.end = e
		if e.Process != 0 && !sender.isReaped {
			sender.Life.To = e.Order
		}
	}
	return sender
}

// outcome completes the traces of a run that is over, and returns its error.
func (f *family) outcome() error {
	first := f.members[0]
	failure := first.end.Error
	var failed, worked *member
	for _, child := range f.members {
		if child == first {
			continue
		}
		for parent := child.forkOf; parent != nil; parent = parent.forkOf {
			places := maps.Clone(parent.Places)
			maps.Copy(places, child.Places)
			child.Places = places
		}
		child.Effects = first.Effects
		first.Layouts, first.MayCatch = append(first.Layouts, child.Layouts...), first.MayCatch || child.MayCatch
		works := HasOperator(child.Events)
		switch {
		case child.end == nil && works && !child.isReaped:
			child.Stopped = "has a child process that did not come to its end"
		case child.end == nil: // Its parent ended it, as a pool does, or it is no Python with PyTorch.
			child.Account.Finished = true
		case child.end.Error != nil && !child.end.Error.Unapplied:
			if failed == nil || child.Life.From > failed.Life.From {
				failed = child
			}
			continue
		case child.end.Error != nil:
			continue
		}
		if works {
			worked = child
		}
	}
	switch {
	case failure == nil, failure.Unapplied && worked != nil: // The child has made the change.
		return nil
	case failed != nil: // A launcher's own error says only that its child failed.
		return failed.end.Error.toError(failed.Trace)
	case worked != nil:
		first.Account.Finished, first.Stopped = false, "failed after a child process had used the GPU"
		first.Events = append(first.Events, Event{Type: Warning, Text: failure.toError(first.Trace).Error()})
		return nil
	}
	return failure.toError(first.Trace)
}
