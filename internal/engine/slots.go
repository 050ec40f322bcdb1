package engine

import (
	"context"
	"sync"
)

// Among the GPUs' ordinals the CPU has a number too, and rehearsals have theirs from the next one downwards.
const (
	cpuOrdinal       = -1
	rehearsalOrdinal = -2
)

// A deviceSlot is a real device, which one case uses at a time. It has one worker at
// most: another's CUDA context would take memory, and count in the device's peak.
type deviceSlot struct {
	ordinal int
	taken   bool
	worker  interface{ Close() }
	program string // the cuDNN that the worker runs, or its Python and setup
}

// deviceSlots hands out the devices. The zero value is ready.
type deviceSlots struct {
	mu    sync.Mutex
	all   map[int]*deviceSlot
	freed chan struct{} // closed when one is given back
}

// take waits for any one of the devices.
func (s *deviceSlots) take(ctx context.Context, ordinals []int) (*deviceSlot, error) {
	for ctx.Err() == nil {
		one, freed := s.tryTake(ordinals)
		if one != nil {
			return one, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (s *deviceSlots) tryTake(ordinals []int) (*deviceSlot, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all, s.freed = map[int]*deviceSlot{}, make(chan struct{})
	}
	for _, ordinal := range ordinals {
		if s.all[ordinal] == nil {
			s.all[ordinal] = &deviceSlot{ordinal: ordinal}
		}
		if one := s.all[ordinal]; !one.taken {
			one.taken = true
			return one, nil
		}
	}
	return nil, s.freed
}

func (s *deviceSlots) give(one *deviceSlot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.freed)
	one.taken, s.freed = false, make(chan struct{})
}

func (s *deviceSlots) close() {
	for _, one := range s.all {
		one.vacate()
	}
}

func (s *deviceSlot) vacate() {
	if s.worker != nil {
		s.worker.Close()
	}
	s.worker, s.program = nil, ""
}

// workerOn returns the slot's worker for a program. It starts one, in place of any other, if need be.
func workerOn[W interface{ Close() }](s *deviceSlot, program string, start func() (W, error)) (W, error) {
	if w, ok := s.worker.(W); ok && s.program == program {
		return w, nil
	}
	s.vacate()
	w, err := start()
	if err == nil {
		s.worker, s.program = w, program
	}
	return w, err
}
