package advice

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/search"
)

// shrinkBatch tries the largest smaller batch that cures the run with the other changes, or else the smallest to run.
func (s *remedySearch) shrinkBatch(ctx context.Context, others []change) ([]trial, error) {
	own := s.run.Trace.Batch()
	if own < 2 {
		return nil, nil
	}
	scale, err := search.NewScale(conv.Shape{own}, nil)
	if err != nil {
		return nil, err
	}
	trials, refused := map[int64]trial{}, 0
	// The run's own batch is known to fail, and its load says where to look first.
	along := search.Search{Scale: scale, Last: own, Seeds: []int64{own}}
	if !s.run.Fails() { // There is no limit to find, so show what half would save.
		along.First, along.Last, along.Seeds = own/2, own/2, nil
	}
	var sight foresight
	if others == nil {
		sight.learn(own, s.run)
	}
	run := func(batch int64) (_ *model.Run, err error) {
		if _, isKnown := trials[batch]; !isKnown {
			trials[batch], err = s.try(ctx, together(append([]change{s.toBatch(batch)}, others...)...))
			sight.learn(batch, trials[batch].changed)
		}
		return trials[batch].changed, err
	}
	along.Probe = func(batches []int64) ([]search.Finding, error) {
		batch := batches[0]
		if batch == own {
			return []search.Finding{{Load: s.run.Load()}}, nil
		}
		if _, isKnown := trials[batch]; !isKnown {
			if r := sight.guess(ctx, batch); r != nil {
				return []search.Finding{{Fits: fits(r), Load: r.Load()}}, nil
			}
		}
		changed, err := run(batch)
		if changed != nil {
			return []search.Finding{{Fits: fits(changed.Report), Load: changed.Load()}}, err
		}
		if refused++; err == nil && refused == mostRefusedBatches {
			err = errRefused
		}
		return []search.Finding{{Skip: true}}, err
	}
	_, err = sight.search(along, func(batch int64, shouldFit bool) (bool, error) {
		// The batch that fails is not shown. Its guess will do if that of the batch before was right to the byte.
		below, guess := trials[batch-1].changed, sight.guesses[batch-1]
		if batch == own || !shouldFit && below != nil && guess != nil && guess.ReservedBytes == below.ReservedBytes &&
			guess.PeakBytes == below.PeakBytes {
			return true, nil
		}
		changed, err := run(batch)
		return changed != nil && fits(changed.Report) == shouldFit, err
	})
	if err != nil && !errors.Is(err, errRefused) {
		return nil, err
	}
	var found trial
	for _, batch := range slices.Sorted(maps.Keys(trials)) {
		if t := trials[batch]; found.changed == nil || t.changed != nil && fits(t.changed.Report) {
			found = t
		}
	}
	return s.withAllocator(ctx, found)
}

// mostRefusedBatches ends the search in code that takes hardly any batch but its own.
const mostRefusedBatches = 4
