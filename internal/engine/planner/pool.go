// Package planner asks cuDNN for plans in worker processes, so that a crash or
// a hang costs one question and several versions can answer in one run. It
// remembers answers, and asks once for problems that look the same to cuDNN.
package planner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/worker"
)

// A Source is a cuDNN and the GPU that is described to it.
type Source struct {
	Library string // the path of libcudnn.so.9
	Device  string // cuDNN's JSON
	// Restorer is the path of a later cuDNN, which gives the workspaces of the plans that Library loses, or "".
	Restorer string
}

// About is what a loaded cuDNN says of itself.
type About struct {
	Version string
	NVRTC   bool
}

// A Question asks for a problem's first plans.
type Question struct {
	Problem conv.Problem
	Depth   int // how many at most: All, or what DepthFor gives
	// Only, if set, names the one plan to build, whether or not cuDNN ranks it.
	Only string
}

// All is the depth of a question for every plan.
const All = math.MaxInt32

// DepthFor returns how many plans to ask for, to reach the one of a rank. Most cases
// take the first, and most of the others the second.
func DepthFor(rank int) int {
	switch {
	case rank < 2:
		return rank + 1
	case rank < 8:
		return 8
	}
	return All
}

// An Answer holds the plans, best first: none if cuDNN does not support the
// problem, or crashed or hung on it. They are shared, and must not be changed.
type Answer struct {
	Plans   []cudnn.Plan
	Failure *worker.Failure
}

// Options configure a Pool.
type Options struct {
	Workers int           // how many work at once
	Timeout time.Duration // for one question
	LogFile string        // if set, cuDNN logs its calls there
}

// A Pool is a set of workers, started as they are needed. It is safe for concurrent use.
type Pool struct {
	options Options
	slots   chan struct{}
	memo    memo
	// retireAfter is how many questions a worker answers. cuDNN grows by about 2 KB with each.
	retireAfter int
	checked     atomic.Bool
	// broken holds the paths of the restorers that did not load.
	broken sync.Map

	mu   sync.Mutex
	idle []*process
}

// A process plans for one source only: cuDNN keeps what it learns of its first card, and applies it to the next.
type process struct {
	*worker.Process[request, reply]
	source   Source
	about    About
	answered int
}

// New returns a pool with no workers yet. Close it when done.
func New(options Options) *Pool {
	return &Pool{options: options, slots: make(chan struct{}, options.Workers), memo: newMemo(), retireAfter: 100_000}
}

// Close ends the workers. No call may be under way.
func (p *Pool) Close() {
	for _, w := range p.idle {
		w.Close()
	}
	p.idle = nil
}

// Check loads the source in a worker, which plans one known case.
// The pool's first check loads a second worker meanwhile, on a core that would be idle.
func (p *Pool) Check(ctx context.Context, source Source) (About, error) {
	var second sync.WaitGroup
	defer second.Wait()
	if p.options.Workers > 1 && !p.checked.Swap(true) {
		second.Go(func() { _, _ = p.check(ctx, source) }) // The other check meets the same error.
	}
	return p.check(ctx, source)
}

func (p *Pool) check(ctx context.Context, source Source) (About, error) {
	p.slots <- struct{}{}
	defer func() { <-p.slots }()
	w, err := p.take(ctx, source)
	if err != nil {
		return About{}, err
	}
	defer p.release(w, 0)
	return w.about, nil
}

// Ask answers each question, in order. An error means that the source cannot be used at all.
func (p *Pool) Ask(ctx context.Context, source Source, questions []Question) ([]Answer, error) {
	answers := make([]Answer, len(questions))
	keys := p.memo.keys(source, questions)
	var open []int
	for i := range questions {
		var known bool
		answers[i], known = p.memo.get(keys[i])
		if !known {
			open = append(open, i)
		}
	}
	if len(open) == 0 {
		return answers, nil
	}
	asking := each.Map(open, func(i int) Question { return questions[i] })
	got, err := p.askWorker(ctx, source, asking)
	if err == nil {
		err = p.restore(ctx, source, asking, got)
	}
	if err != nil {
		return nil, err
	}
	for i, answer := range got {
		answers[open[i]] = answer
		p.memo.put(keys[open[i]], answer)
	}
	return answers, nil
}

// askWorker returns the source's own answers, in which plans may be lost.
func (p *Pool) askWorker(ctx context.Context, source Source, open []Question) ([]Answer, error) {
	p.slots <- struct{}{}
	defer func() { <-p.slots }()

	// After a failure the questions go one at a time, to find which is at fault.
	answers := make([]Answer, 0, len(open))
	for batch, killed := len(open), 0; len(open) > 0; {
		asking := open[:min(batch, len(open))]
		got, failure, err := p.exchange(ctx, source, asking)
		if err != nil {
			return nil, err
		}
		if failure != nil && failure.Killed {
			killed++
		}
		if failure != nil && len(asking) == 1 && (!failure.Killed || killed > 2) {
			got, killed = []Answer{{Failure: failure}}, 0
		}
		if failure != nil {
			batch = 1
		}
		answers, open = append(answers, got...), open[len(got):]
	}
	return answers, nil
}

// exchange returns the answers that one worker gave, which are all of them unless it failed.
func (p *Pool) exchange(ctx context.Context, source Source, questions []Question) ([]Answer, *worker.Failure, error) {
	w, err := p.take(ctx, source)
	if err != nil {
		return nil, nil, err
	}
	w.Send(request{source, questions})
	answers := make([]Answer, 0, len(questions))
	for len(answers) < len(questions) {
		r, err := w.Receive(ctx, p.options.Timeout)
		if failure, ok := errors.AsType[*worker.Failure](err); ok {
			return answers, failure, nil
		} else if err != nil {
			return nil, nil, err
		}
		for _, plans := range r.Plans {
			answers = append(answers, Answer{Plans: plans})
		}
	}
	p.release(w, len(questions))
	return answers, nil, nil
}

// loadTimeout is generous, since cuDNN is a gigabyte that may come over a cluster's network.
const loadTimeout = 10 * time.Minute

// take returns a worker that has the source open. One that is killed from outside while it starts is replaced.
func (p *Pool) take(ctx context.Context, source Source) (w *process, err error) {
	for range 3 {
		w, err = p.takeOnce(ctx, source)
		if failure, ok := errors.AsType[*worker.Failure](err); !ok || !failure.Killed {
			break
		}
	}
	return w, err
}

func (p *Pool) takeOnce(ctx context.Context, source Source) (*process, error) {
	p.mu.Lock()
	if i := slices.IndexFunc(p.idle, func(w *process) bool { return w.source == source }); i >= 0 {
		defer p.mu.Unlock()
		w := p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
		return w, nil
	}
	p.mu.Unlock()
	started, err := worker.Start[request, reply](role, p.environment())
	if err != nil {
		return nil, err
	}
	w := &process{Process: started, source: source}
	w.Send(request{Source: source})
	r, err := w.Receive(ctx, loadTimeout)
	if err == nil && r.Err != "" {
		err = errors.New(r.Err)
	}
	if err != nil {
		w.Close()
		return nil, fmt.Errorf("cannot plan with %s: %w", source.Library, err)
	}
	w.about = r.About
	return w, nil
}

func (p *Pool) release(w *process, answered int) {
	p.mu.Lock()
	w.answered += answered
	if w.answered < p.retireAfter {
		p.idle, w = append(p.idle, w), nil
	}
	if w == nil && len(p.idle) > 2*p.options.Workers+4 { // A sweep over many versions leaves the first behind.
		w, p.idle = p.idle[0], p.idle[1:]
	}
	p.mu.Unlock()
	if w != nil {
		w.Close()
	}
}

// environment is ours without what would change cuDNN's answers or put the real driver before the stub.
func (p *Pool) environment() []string {
	env := worker.EnvironmentWithout("CUDNN_", "CUBLAS", "CUDA_", "NVIDIA_", "LD_PRELOAD=")
	if p.options.LogFile != "" {
		env = append(env, "CUDNN_LOGLEVEL_DBG=3", "CUDNN_LOGDEST_DBG="+p.options.LogFile)
	}
	return append(env, "GOMAXPROCS=2", "GOGC=400") // A worker's heap is a few MiB, and all garbage.
}
