// Package bench turns a case and a target into a record.
// PyTorch's rules choose the back end, real cuDNN chooses the plan,
// and one ledger counts the memory. With [Options.Measure], a case on a real
// device is run and timed there. That has not run on GPU hardware.
//
// cuDNN runs in worker processes, which are the calling program started again.
// Importing this package is all that it takes: a worker takes over while
// packages are initialised, before main runs. Workers end when the program does.
package bench

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/results"
)

// Options configure a Bench. The zero value of each field is its default.
type Options struct {
	// Jobs is how many workers plan at once. The default is one for each core, up to 8.
	Jobs int
	// Timeout is how long cuDNN may take over planning one case, or over one call
	// on a GPU. The default is two minutes.
	Timeout time.Duration
	// AllPlans records every candidate plan too, and when measuring times each.
	AllPlans bool
	// Python names the Python whose PyTorch and cuDNN are the defaults, or is "none".
	// The default is $CONVCLIFF_PYTHON, or else the active one.
	Python string
	// Install fetches a cuDNN that a target needs into the user's cache.
	Install bool
	// CuDNNLog is a file for cuDNN's own log of the calls. Set Jobs to 1 with it.
	CuDNNLog string
	// Log receives the progress of installs, and warnings that belong to no record.
	Log io.Writer

	// Measure runs the cases whose target names a real device. Without it nothing is
	// ever run on a GPU, and "cuda:0" is planned for like a profile.
	Measure bool
	// Verify checks some of each measured result against a reference computed on the CPU.
	Verify bool
	// MaxTime ends the sampling of a plan whose time stays noisy. The default is five seconds.
	MaxTime time.Duration
	// Timeline is a file to which each measured case's use of GPU memory over time is
	// appended: CSV if its name ends in .csv, else JSON Lines.
	Timeline string
	// TimelineInterval is the time between its readings. The default is a millisecond.
	TimelineInterval time.Duration
}

// A Bench answers cases. It is safe for concurrent use.
type Bench struct{ engine *engine.Engine }

// New returns a Bench, which starts workers as it needs them. Close it when done.
func New(options Options) *Bench { return &Bench{engine.New(engine.Options(options))} }

// Options returns the options in force, with defaults filled in.
func (b *Bench) Options() Options { return Options(b.engine.Options()) }

// Close ends the workers. No call may be under way.
func (b *Bench) Close() { b.engine.Close() }

// A Job is a case on a target.
type Job struct {
	Case   conv.Case
	Target Target
}

// Run returns the record of one case, which it normalises. A case that is no
// convolution, does not fit or crashes cuDNN is a record with that status. An
// error means that the target cannot be used.
func (b *Bench) Run(ctx context.Context, c conv.Case, t Target) (results.Record, error) {
	return b.engine.Run(ctx, c, engine.Spec(t))
}

// RunAll answers jobs on all workers, and passes the records to emit in the order
// of the jobs, a few at a time, on the caller's goroutine. It holds only a few
// thousand at once, and reads jobs on another goroutine. It stops at the first
// error, which may be emit's or the context's. A measured case is passed on alone,
// as soon as those before it have been.
func (b *Bench) RunAll(ctx context.Context, jobs iter.Seq[Job], emit func([]results.Record) error) error {
	return b.engine.RunAll(ctx, func(yield func(engine.Job) bool) {
		for job := range jobs {
			if !yield(engine.Job{Case: job.Case, Spec: engine.Spec(job.Target)}) {
				return
			}
		}
	}, emit)
}

// Plans returns cuDNN's first plan for one pass on a target, or with all, every
// plan in the order that PyTorch tries them: it takes the first that fits in
// free memory. There are none if cuDNN does not support the problem. It is an
// error if the target has no cuDNN, or cuDNN crashes. On a measured target they
// are the card's own, and none is run.
func (b *Bench) Plans(ctx context.Context, p conv.Problem, t Target, all bool) ([]cudnn.Plan, error) {
	target, err := b.engine.Open(ctx, engine.Spec(t))
	if err != nil {
		return nil, err
	}
	return target.Plans(ctx, p, all)
}
