package advice

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/replay"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/results"
)

// mostRunsKept is how many of the latest runs a foresight scales from.
const mostRunsKept = 3

// A foresight spares a search most of its traces. Once two batches have run alike, it counts others from their scaled
// traces. Such a guess only steers the search: the values at which that ends are really run.
type foresight struct {
	batches []int64 // of the runs, the latest last
	runs    []*model.Run
	guesses map[int64]*report.Report
	isOff   bool
}

// learn is told of each batch that has really run.
func (f *foresight) learn(batch int64, run *model.Run) {
	if run == nil || f.isOff || run.Evidence == results.Rehearsed || run.Evidence == results.Measured {
		return
	}
	dropped := max(len(f.runs)+1-mostRunsKept, 0)
	f.batches, f.runs = append(f.batches[dropped:], batch), append(slices.Delete(f.runs, 0, dropped), run)
}

// guess returns what a batch's report should be, or nil if it must be run.
func (f *foresight) guess(ctx context.Context, batch int64) *report.Report {
	if f.isOff {
		return nil
	}
	if f.guesses == nil {
		f.guesses = map[int64]*report.Report{}
	}
	last := len(f.runs) - 1
	for other := last - 1; other >= 0 && f.guesses[batch] == nil; other-- {
		scaled := trace.Scale(f.runs[last].Trace, f.runs[other].Trace, f.batches[last], f.batches[other], batch)
		if scaled == nil {
			continue
		}
		// If the trouble is not the guess's own, the real run meets it again.
		if counted, err := replay.Count(ctx, f.runs[last].Planned, scaled); err == nil {
			f.guesses[batch] = counted.Report
		}
	}
	return f.guesses[batch]
}

// search runs a search whose Probe may use guess, and has confirm really run each step of its result. confirm reports
// whether the step is as the search took it. If one is not, the search is run again without guesses.
func (f *foresight) search(along search.Search,
	confirm func(step int64, fits bool) (bool, error)) (search.Result, error) {
	result, err := along.Run()
	for _, step := range append([]int64{result.Value, result.FirstFailure}, result.Beyond...) {
		if step == 0 || err != nil {
			continue
		}
		var holds bool
		if holds, err = confirm(step, step != result.FirstFailure); err == nil && !holds {
			f.isOff, f.runs, f.guesses = true, nil, nil
			return along.Run()
		}
	}
	return result, err
}
