package bench

import (
	"context"
	"sync"
)

// cpuSeat is the CPU's number among the GPUs' ordinals.
const cpuSeat = -1

// A seat is a real device, which one case uses at a time. It has one worker at
// most: another's CUDA context would take memory, and count in the device's peak.
type seat struct {
	ordinal int
	taken   bool
	worker  interface{ Close() }
	program string // the cuDNN or the Python that the worker runs
}

// seats hands out the devices. The zero value is ready.
type seats struct {
	mu    sync.Mutex
	all   map[int]*seat
	freed chan struct{} // closed when one is given back
}

// take waits for any one of the devices.
func (s *seats) take(ctx context.Context, ordinals []int) (*seat, error) {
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

func (s *seats) tryTake(ordinals []int) (*seat, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all, s.freed = map[int]*seat{}, make(chan struct{})
	}
	for _, ordinal := range ordinals {
		if s.all[ordinal] == nil {
			s.all[ordinal] = &seat{ordinal: ordinal}
		}
		if one := s.all[ordinal]; !one.taken {
			one.taken = true
			return one, nil
		}
	}
	return nil, s.freed
}

func (s *seats) give(one *seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.freed)
	one.taken, s.freed = false, make(chan struct{})
}

func (s *seats) close() {
	for _, one := range s.all {
		one.vacate()
	}
}

func (s *seat) vacate() {
	if s.worker != nil {
		s.worker.Close()
	}
	s.worker, s.program = nil, ""
}

// workerOn returns the seat's worker for a program. It starts one, in place of any other, if need be.
func workerOn[W interface{ Close() }](s *seat, program string, start func() (W, error)) (W, error) {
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
