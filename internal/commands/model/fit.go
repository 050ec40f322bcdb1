package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/commands/fit"
	"github.com/convcliff/convcliff/internal/report/doc"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/units"
)

// A Fit is the largest batch or size at which a model fits. It is the JSON of `fit --model`.
type Fit struct{ fit.Answer[Report] }

// A variable is the part of a request that a search changes.
type variable struct {
	start conv.Shape
	set   func(*Request, conv.Shape)
}

// CheckFitKey returns an error unless a key of [search.Keys] can be varied in a model's request.
func CheckFitKey(key string, r Request) error {
	_, err := variableOf(key, r)
	return err
}

func variableOf(key string, r Request) (variable, error) {
	shape := r.Inputs[0].Shape
	switch {
	case key == "batch":
		return variable{shape[:1], func(r *Request, value conv.Shape) { r.SetBatch(value[0]) }}, nil
	case !strings.HasPrefix(key, "size"):
		return variable{}, input.Errorf("--vary: a model fixes its own channels; vary batch or size")
	case len(shape) < 3:
		return variable{}, input.Errorf("--vary: the input %v has no size after its batch and channels", shape)
	case key == "size":
		return variable{shape[2:], (*Request).SetSize}, nil
	}
	axis := int(key[len(key)-1] - '0')
	if axis >= len(shape)-2 {
		return variable{}, input.Errorf("--vary: the input %v has no %s", shape, key)
	}
	return variable{shape[2+axis:][:1], func(r *Request, value conv.Shape) {
		size := slices.Clone(shape[2:])
		size[axis] = value[0]
		r.SetSize(size)
	}}, nil
}

var errRefused = errors.New("the model refuses a value")

// Fit finds the largest value of a key at which the model fits, among the multiples of multiple, which may be empty.
// The request's own value must run. Other values that make the model raise are passed over.
func (s *Tracer) Fit(ctx context.Context, request Request, key string, multiple conv.Shape) (*Fit, error) {
	v, err := variableOf(key, request)
	if err != nil {
		return nil, err
	}
	given, err := s.Run(ctx, request)
	if err != nil {
		return nil, err
	}
	request.Quiet = true
	tries := fitSearch{tracer: s, request: request, variable: v, reports: map[string]*Report{v.start.String(): given}}
	// A U-Net refuses most sizes, and trying each would take minutes.
	tries.strict = len(multiple) == 0 && key != "batch"
	answer, err := tries.run(ctx, multiple)
	var warnings []string
	if errors.Is(err, errRefused) {
		for _, n := range v.start {
			multiple = append(multiple, min(n&-n, 32))
		}
		warnings = append(warnings,
			fmt.Sprintf("%s, so only multiples of %v were tried; --multiple-of sets others", tries.refused[0], multiple))
		tries.strict, tries.refused = false, nil
		answer, err = tries.run(ctx, multiple)
	}
	if err != nil {
		return nil, err
	}
	if len(tries.refused) > 0 {
		warnings = append(warnings, fmt.Sprintf("%d values were passed over; %s", len(tries.refused), tries.refused[0]))
	}
	shown := given
	answer.Fits = new(false)
	if answer.Record != nil {
		shown, answer.Fits = answer.Record, answer.Record.Fits
	}
	answer.Key, answer.Tried, answer.Target, answer.Evidence = key, len(tries.reports), shown.Target, shown.Evidence
	answer.Unchecked = shown.Unchecked
	answer.Warnings = append(slices.Clone(shown.Warnings), warnings...)
	return answer, nil
}

type fitSearch struct {
	tracer  *Tracer
	request Request
	variable
	strict  bool               // whether a value that the model refuses ends the search
	reports map[string]*Report // by value; nil for one that was refused
	refused []string           // a clause for each
}

func (f *fitSearch) run(ctx context.Context, multiple conv.Shape) (*Fit, error) {
	scale, err := search.NewScale(f.start, multiple)
	if err != nil {
		return nil, err
	}
	result, err := search.Search{Scale: scale, Probe: func(steps []int64) ([]search.Finding, error) {
		verdicts := make([]search.Finding, len(steps))
		for i, step := range steps {
			report, err := f.trace(ctx, scale.At(step))
			if err != nil {
				return nil, err
			}
			verdicts[i].Skip = report == nil
			if report != nil {
				verdicts[i].Fits = report.Fits == nil || *report.Fits
				verdicts[i].Load = float64(report.PeakBytes) / float64(report.UsableBytes)
			}
		}
		return verdicts, nil
	}}.Run()
	answer := &Fit{}
	answer.Limit = fit.NewLimit(result, scale, func(step int64) *Report {
		if step == 0 {
			return nil
		}
		return f.reports[scale.At(step).String()]
	})
	return answer, err
}

// trace returns the report of a value, or nil if the model refuses it.
func (f *fitSearch) trace(ctx context.Context, value conv.Shape) (*Report, error) {
	if report, known := f.reports[value.String()]; known {
		return report, nil
	}
	request := f.request
	f.set(&request, value)
	report, err := f.tracer.Run(ctx, request)
	if fault, raised := errors.AsType[*Fault](err); raised {
		f.refused = append(f.refused, fmt.Sprintf("at %v the model raises %s", value, input.Clip(fault.Exception())))
		if err = nil; f.strict {
			err = errRefused
		}
	}
	f.reports[value.String()] = report
	return report, err
}

// WriteText writes the answer for a terminal. headroom is what was taken off the target's capacity.
func (f *Fit) WriteText(w io.Writer, headroom int64) error {
	d := doc.New(w, doc.Terminal)
	f.Write(d, fit.Wording[Report]{
		Verb: "fits", Uncertain: true,
		Fitting: func(r *Report) []string {
			lines := []string{fmt.Sprintf("peak %s, with %s reserved (%s)", r.Peak(), units.Bytes(r.ReservedBytes), r.Evidence)}
			if slices.ContainsFunc(r.Layers, (*Layer).isSqueezed) {
				lines = append(lines, "It fits only because some convolutions give up cuDNN's first plan, which may be slower.")
			}
			return lines
		},
		Failing: func(r *Report) []string { return r.Verdict()[:1] },
		Subject: func(r *Report) (string, string) { return "Model", r.Subject + ": " + r.Run },
	}, headroom)
	if shown := cmp.Or(f.Record, f.FailureRecord); shown != nil {
		for _, line := range shown.unseenSection().Lines {
			d.Field("Unseen", line)
		}
	}
	return d.Flush()
}
