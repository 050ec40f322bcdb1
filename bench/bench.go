// Package bench turns a case and a target into a record. It is the only place
// that does: PyTorch's rules choose the back end, real cuDNN chooses the plan,
// and one ledger counts the memory. With [Options.Measure], a case on a real
// device is run and timed there. That has not run on GPU hardware.
//
// cuDNN runs in worker processes, which are the calling program started again.
// Importing this package is all that it takes: a worker takes over while
// packages are initialised, before main runs. Workers end when the program does.
package bench

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/planner"
	"github.com/convcliff/convcliff/internal/targets"
	"github.com/convcliff/convcliff/internal/timeline"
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
type Bench struct {
	options Options
	pool    *planner.Pool

	seats      seats
	timelineMu sync.Mutex

	mu        sync.Mutex
	resolvers map[string]*targets.Resolver // by Python
	stations  map[Target]*station
}

// New returns a Bench, which starts workers as it needs them. Close it when done.
func New(options Options) *Bench {
	if options.Jobs < 1 {
		options.Jobs = min(runtime.GOMAXPROCS(0), 8)
	}
	options.Timeout = cmp.Or(options.Timeout, 2*time.Minute)
	options.MaxTime = cmp.Or(options.MaxTime, 5*time.Second)
	options.TimelineInterval = cmp.Or(options.TimelineInterval, timeline.DefaultInterval)
	if options.Log == nil {
		options.Log = io.Discard
	}
	return &Bench{
		options:   options,
		pool:      planner.New(planner.Options{Workers: options.Jobs, Timeout: options.Timeout, LogFile: options.CuDNNLog}),
		resolvers: map[string]*targets.Resolver{},
		stations:  map[Target]*station{},
	}
}

// Options returns the options in force, with defaults filled in.
func (b *Bench) Options() Options { return b.options }

// Close ends the workers. No call may be under way.
func (b *Bench) Close() {
	b.pool.Close()
	b.seats.close()
}

// A Job is a case on a target.
type Job struct {
	Case   conv.Case
	Target Target
}

// Run returns the record of one case, which it normalises. A case that is no
// convolution, does not fit or crashes cuDNN is a record with that status. An
// error means that the target cannot be used.
func (b *Bench) Run(ctx context.Context, c conv.Case, t Target) (results.Record, error) {
	if b.measures(t) {
		run, err := b.reserve(ctx, Job{c, t})
		if err != nil {
			return results.Record{}, err
		}
		return run()
	}
	records, err := b.answer(ctx, []Job{{c, t}})
	if err != nil {
		return results.Record{}, err
	}
	return records[0], nil
}

// answer returns a record for each job, in order. None is to be measured.
func (b *Bench) answer(ctx context.Context, jobs []Job) ([]results.Record, error) {
	records := make([]results.Record, len(jobs))
	answered := make([]bool, len(jobs))
	for first := range jobs {
		if answered[first] {
			continue
		}
		s, err := b.station(ctx, jobs[first].Target)
		if err != nil {
			return nil, err
		}
		group := make([]*results.Record, 0, len(jobs)-first)
		for i := first; i < len(jobs); i++ {
			if jobs[i].Target == jobs[first].Target {
				records[i], answered[i] = s.blank(jobs[i].Case), true
				group = append(group, &records[i])
			}
		}
		if err := b.plan(ctx, s, group); err != nil {
			return nil, err
		}
	}
	return records, ctx.Err()
}
