package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/report/cmdline"
)

// A Remedy is a change, and what tracing the run again with it gave.
type Remedy struct {
	Text string `json:"text"`
	// Flags ask for the same run, when added to the command line or put in the place of their namesakes.
	Flags     string `json:"flags"`
	PeakBytes *int64 `json:"peak_bytes"` // nil if the changed run failed
	Fits      *bool  `json:"fits"`
	Error     string `json:"error,omitempty"`
}

// A change is a remedy that has not been tried.
type change struct {
	text, flags string
	apply       func(*Request)
}

// FindRemedies traces the report's run again with each change that could lower its peak, and lists them, the
// lowest first.
// If none fits that keeps the batch, it tries those that helped together, and if need be a smaller batch with them.
func (s *Tracer) FindRemedies(ctx context.Context, report *Report) error {
	var helpful []change
	for _, choices := range report.changes() {
		remedy, best, err := s.tryBest(ctx, report, choices)
		if err != nil {
			return err
		}
		report.Remedies = append(report.Remedies, remedy)
		if remedy.peak() < report.PeakBytes-report.PeakBytes/50 {
			helpful = append(helpful, best)
		}
	}
	noneFits := func() bool { return !slices.ContainsFunc(report.Remedies, Remedy.fits) }
	if len(helpful) > 1 && noneFits() {
		remedy, err := s.try(ctx, report, together(helpful...))
		if err != nil {
			return err
		}
		report.Remedies = append(report.Remedies, remedy)
	}
	err := s.halveBatch(ctx, report, nil)
	if err == nil && len(helpful) > 0 && noneFits() {
		err = s.halveBatch(ctx, report, helpful)
	}
	slices.SortStableFunc(report.Remedies, func(a, b Remedy) int { return cmp.Compare(a.peak(), b.peak()) })
	return err
}

func (r Remedy) fits() bool { return r.Fits != nil && *r.Fits }

func (r Remedy) peak() int64 {
	if r.PeakBytes == nil {
		return 1 << 62
	}
	return *r.PeakBytes
}

// changes lists the remedies that apply, but for the batch. Each has one or more forms.
func (r *Report) changes() (list [][]change) {
	has := func(test func(conv.Case) bool) bool {
		return slices.ContainsFunc(r.Layers, func(l *Layer) bool { return l.Convolution != nil && test(l.Case) })
	}
	now := r.request.Changes
	isHalf := has(func(c conv.Case) bool { return c.DType.Bytes() == 2 })
	if now.AMP == "" && !isHalf && r.request.DType.Bytes()%4 == 0 {
		list = append(list, []change{{"use mixed precision", "--amp fp16", func(q *Request) { q.Changes.AMP = conv.FP16 }}})
	}
	if !now.ChannelsLast && has(func(c conv.Case) bool { return c.Dims > 1 && c.Layout == conv.Contiguous }) {
		list = append(list, []change{{"use channels-last", "--layout channels_last",
			func(q *Request) { q.Changes.ChannelsLast = true }}})
	}
	if has(func(c conv.Case) bool { return c.PaddingMode != conv.Zeros }) {
		list = append(list, []change{{"pad with zeros", "--padding-mode zeros",
			func(q *Request) { q.Changes.ZeroPadding = true }}})
	}
	var forms []change
	for _, share := range []int64{2, 6} {
		names := r.blocksToCheckpoint("", r.HeldForBackward.Total()/share)
		form := change{"checkpoint " + someOf(names), "--checkpoint " + cmdline.Quote(strings.Join(names, ",")),
			func(q *Request) { q.Changes.Checkpoint = names }}
		if len(names) > 0 && (len(forms) == 0 || forms[0].flags != form.flags) {
			forms = append(forms, form)
		}
	}
	if len(forms) > 0 && len(now.Checkpoint) == 0 {
		list = append(list, forms)
	}
	return list
}

// blocksToCheckpoint returns the largest blocks inside a parent that hold at most limit
// for backward, or cannot be divided. One that holds next to nothing, or nearly all, would save nothing.
func (r *Report) blocksToCheckpoint(parent string, limit int64) (names []string) {
	inside := func(name, block string) bool { return block == "" || strings.HasPrefix(name, block+".") }
	for _, block := range r.blocks {
		between := func(other string) bool { return inside(other, parent) && inside(block, other) }
		if !inside(block, parent) || slices.ContainsFunc(r.blocks, between) {
			continue
		}
		var held int64
		for _, l := range r.Layers {
			if l.Module == block || inside(l.Module, block) {
				held += l.HeldBytes
			}
		}
		var parts []string
		if held > limit {
			parts = r.blocksToCheckpoint(block, limit)
		}
		if total := r.HeldForBackward.Total(); len(parts) == 0 && held > total/200 && held < total-total/10 {
			parts = []string{block}
		}
		names = append(names, parts...)
	}
	return names
}

func together(changes ...change) change {
	var texts, flags []string
	for _, c := range changes {
		texts, flags = append(texts, c.text), append(flags, c.flags)
	}
	return change{strings.Join(texts, "; "), strings.Join(flags, " "), func(q *Request) {
		for _, c := range changes {
			c.apply(q)
		}
	}}
}

// halveBatch adds the first half, quarter and so on of the batch that fits with the other changes, or else the
// smallest that runs.
func (s *Tracer) halveBatch(ctx context.Context, report *Report, others []change) error {
	batch := report.batch
	if s.subject.Model != nil {
		batch = report.request.Inputs[0].Shape[0]
	}
	var found *Remedy
	for batch /= 2; batch > 0; batch /= 2 {
		c := change{fmt.Sprintf("use a batch of %d", batch), fmt.Sprintf("--batch %d", batch),
			func(q *Request) { q.SetBatch(batch) }}
		remedy, err := s.try(ctx, report, together(append([]change{c}, others...)...))
		if err != nil {
			return err
		}
		if found == nil || remedy.Error == "" {
			found = &remedy
		}
		if remedy.Fits == nil || *remedy.Fits {
			break
		}
	}
	if found != nil {
		report.Remedies = append(report.Remedies, *found)
	}
	return nil
}

// tryBest returns the form of a change with the lowest peak.
func (s *Tracer) tryBest(ctx context.Context, report *Report, forms []change) (best Remedy, form change, _ error) {
	for i, c := range forms {
		remedy, err := s.try(ctx, report, c)
		if err != nil {
			return best, form, err
		}
		if i == 0 || remedy.peak() < best.peak() {
			best, form = remedy, c
		}
	}
	return best, form, nil
}

func (s *Tracer) try(ctx context.Context, report *Report, c change) (Remedy, error) {
	request := report.request
	request.Quiet = true
	if len(report.Growth) == 0 && report.PeakAt != nil && report.trains {
		request.Steps = min(request.Steps, 3) // Later steps repeat these.
	}
	c.apply(&request)
	remedy := Remedy{Text: c.text, Flags: c.flags}
	changed, err := s.Run(ctx, request)
	if fault, raised := errors.AsType[*Fault](err); raised {
		remedy.Error = fault.Exception()
	} else if input.IsBad(err) {
		remedy.Error = err.Error()
	} else if err != nil {
		return remedy, err
	} else {
		remedy.PeakBytes, remedy.Fits = &changed.PeakBytes, changed.Fits
	}
	return remedy, nil
}
