package engine

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/convcliff/convcliff/results"
)

// Jobs go to workers in batches that take about batchTime: long enough to hide
// the traffic, and short enough that slow cases are shared out and seen at once.
const (
	batchTime = 100 * time.Millisecond
	mostHeld  = 6144 // cases in all the batches under way
)

type batch struct {
	jobs    []Job
	records []results.Record
	err     error
	done    chan struct{}
}

// RunAll answers jobs on all workers, and passes the records to emit in the order
// of the jobs, a few at a time, on the caller's goroutine. It holds only a few
// thousand at once, and reads jobs on another goroutine. It stops at the first
// error, which may be emit's or the context's. A measured case is passed on alone,
// as soon as those before it have been.
func (e *Engine) RunAll(ctx context.Context, jobs iter.Seq[Job], emit func([]results.Record) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// One more than the workers, so that none waits while its next batch is made ready.
	answerers := e.options.Jobs + 1
	ahead := 2 * answerers
	largestBatch := int64(max(mostHeld/ahead, 32))
	if e.options.Measure {
		ahead += 64 // So that other GPUs go on past one slow case.
	}
	ordered, work := make(chan *batch, ahead), make(chan *batch)
	var size atomic.Int64
	size.Store(1)
	for range answerers {
		running.Go(func() {
			for next := range work {
				start := time.Now()
				next.records, next.err = e.answer(ctx, next.jobs)
				fitting := int64(len(next.jobs)) * int64(batchTime) / int64(max(time.Since(start), 1))
				size.Store(max(1, min(fitting, 2*size.Load(), largestBatch)))
				close(next.done)
			}
		})
	}
	running.Go(func() {
		defer close(ordered)
		defer close(work)
		for some := range e.batches(jobs, &size) {
			next := &batch{jobs: some, done: make(chan struct{})}
			select {
			case ordered <- next:
			case <-ctx.Done():
				return
			}
			if !e.runs(some[0].Spec) {
				work <- next
				continue
			}
			// A device is reserved here, and not by the answerers, so that cases start in order.
			run, err := e.reserve(ctx, some[0])
			if next.err = err; err != nil {
				close(next.done)
				return
			}
			running.Go(func() {
				record, err := run()
				next.records, next.err = []results.Record{record}, err
				close(next.done)
			})
		}
	})
	for next := range ordered {
		if <-next.done; next.err != nil {
			return next.err
		}
		if err := emit(next.records); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// batches cuts jobs into slices of the size that is current. A measured job is a slice of its own.
func (e *Engine) batches(jobs iter.Seq[Job], size *atomic.Int64) iter.Seq[[]Job] {
	return func(yield func([]Job) bool) {
		some := make([]Job, 0, size.Load())
		for job := range jobs {
			if e.runs(job.Spec) {
				if len(some) > 0 && !yield(some) || !yield([]Job{job}) {
					return
				}
				some = make([]Job, 0, size.Load())
			} else if some = append(some, job); len(some) == cap(some) {
				if !yield(some) {
					return
				}
				some = make([]Job, 0, size.Load())
			}
		}
		if len(some) > 0 {
			yield(some)
		}
	}
}
