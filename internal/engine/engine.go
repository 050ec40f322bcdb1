// Package engine turns a case and a target into a record. It is the only place that
// does: PyTorch's rules choose the back end, real cuDNN chooses the plan, and one
// ledger counts the memory. Package bench is its public face.
//
// [Engine.Open] has package targets make a [Spec] into a [Target]. A case on it is then planned by package planner,
// measured by measure, or run in PyTorch by torchrun. [Engine.RunAll] does so for a stream of cases, and
// a [Program] for a model's layers, which share one ledger.
package engine

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine/planner"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/results"
)

// Options configure an Engine. The zero value of each field is its default.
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

// An Engine answers cases. It is safe for concurrent use.
type Engine struct {
	options Options
	pool    *planner.Pool

	slots      deviceSlots
	timelineMu sync.Mutex

	mu        sync.Mutex
	resolvers map[string]*targets.Resolver // by Python
	targets   map[Spec]*Target
}

// New returns an Engine, which starts workers as it needs them. Close it when done.
func New(options Options) *Engine {
	if options.Jobs < 1 {
		options.Jobs = min(runtime.GOMAXPROCS(0), 8)
	}
	options.Timeout = cmp.Or(options.Timeout, 2*time.Minute)
	options.MaxTime = cmp.Or(options.MaxTime, 5*time.Second)
	options.TimelineInterval = cmp.Or(options.TimelineInterval, timeline.DefaultInterval)
	if options.Log == nil {
		options.Log = io.Discard
	}
	return &Engine{
		options:   options,
		pool:      planner.New(planner.Options{Workers: options.Jobs, Timeout: options.Timeout, LogFile: options.CuDNNLog}),
		resolvers: map[string]*targets.Resolver{},
		targets:   map[Spec]*Target{},
	}
}

// Options returns the options in force, with defaults filled in.
func (e *Engine) Options() Options { return e.options }

// Close ends the workers. No call may be under way.
func (e *Engine) Close() {
	e.pool.Close()
	e.slots.close()
}

// A Job is a case on a target.
type Job struct {
	Case conv.Case
	Spec Spec
}

// Run returns the record of one case, which it normalises. A case that is no
// convolution, does not fit or crashes cuDNN is a record with that status. An
// error means that the target cannot be used.
func (e *Engine) Run(ctx context.Context, c conv.Case, spec Spec) (results.Record, error) {
	if e.runs(spec) {
		run, err := e.reserve(ctx, Job{c, spec})
		if err != nil {
			return results.Record{}, err
		}
		return run()
	}
	records, err := e.answer(ctx, []Job{{c, spec}})
	if err != nil {
		return results.Record{}, err
	}
	return records[0], nil
}

// RunEach returns the record of each job, in order, using all workers.
func (e *Engine) RunEach(ctx context.Context, jobs []Job) ([]results.Record, error) {
	records := make([]results.Record, 0, len(jobs))
	err := e.RunAll(ctx, slices.Values(jobs), func(some []results.Record) error {
		records = append(records, some...)
		return nil
	})
	return records, err
}

// answer returns a record for each job, in order. None is to be measured.
func (e *Engine) answer(ctx context.Context, jobs []Job) ([]results.Record, error) {
	records := make([]results.Record, len(jobs))
	answered := make([]bool, len(jobs))
	for first := range jobs {
		if answered[first] {
			continue
		}
		t, err := e.Open(ctx, jobs[first].Spec)
		if err != nil {
			return nil, err
		}
		group := make([]*results.Record, 0, len(jobs)-first)
		for i := first; i < len(jobs); i++ {
			if jobs[i].Spec == jobs[first].Spec {
				records[i], answered[i] = t.blank(jobs[i].Case), true
				group = append(group, &records[i])
			}
		}
		if err := t.plan(ctx, group); err != nil {
			return nil, err
		}
	}
	return records, ctx.Err()
}

// StopInstalling makes the engine do with the cuDNNs that are there, for a command that goes on to try many targets.
func (e *Engine) StopInstalling() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.options.Install = false
	for _, resolver := range e.resolvers {
		resolver.Install = false
	}
}
