package advice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/fit"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/usererr"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/internal/units"
)

// A Fit is the largest value at which a model or a script fits. It is the JSON of `fit` for those.
type Fit struct {
	fit.Answer[report.Report]
	noun string
}

// A variable is the part of a request that a search changes.
type variable struct {
	start conv.Shape
	set   func(*trace.Request, conv.Shape)
}

// CheckFitKey returns an error unless a key of [search.Keys] can be varied in a model's request.
func CheckFitKey(key string, r trace.Request) error {
	_, err := variableOf(key, r)
	return err
}

func variableOf(key string, r trace.Request) (variable, error) {
	shape := r.Inputs[0].Shape
	switch {
	case key == "batch":
		return variable{shape[:1], func(r *trace.Request, value conv.Shape) { r.SetBatch(value[0]) }}, nil
	case !strings.HasPrefix(key, "size"):
		return variable{}, usererr.Errorf("--vary: a model fixes its own channels; vary batch or size")
	case len(shape) < 3:
		return variable{}, usererr.Errorf("--vary: the input %v has no size after its batch and channels", shape)
	case key == "size":
		return variable{shape[2:], (*trace.Request).SetSize}, nil
	}
	axis := int(key[len(key)-1] - '0')
	if axis >= len(shape)-2 {
		return variable{}, usererr.Errorf("--vary: the input %v has no %s", shape, key)
	}
	return variable{shape[2+axis:][:1], func(r *trace.Request, value conv.Shape) {
		size := slices.Clone(shape[2:])
		size[axis] = value[0]
		r.SetSize(size)
	}}, nil
}

// FitModel finds the largest value of a key at which the model fits, among the multiples of multiple, which may be
// empty. The request's own value must run. Other values that make the model raise are passed over.
func FitModel(ctx context.Context, runner model.Runner, request trace.Request, key string,
	multiple conv.Shape) (*Fit, error) {
	v, err := variableOf(key, request)
	if err != nil {
		return nil, err
	}
	given, err := runner.Run(ctx, request)
	if err != nil {
		return nil, err
	}
	request.Quiet = true
	tries := newFitSearch("model", func(value conv.Shape) (*model.Run, error) {
		changed := request
		v.set(&changed, value)
		return runner.Run(ctx, changed)
	})
	tries.note(v.start, given)
	// A U-Net refuses most sizes, and trying each would take minutes.
	tries.givesUp = func() bool { return len(multiple) == 0 && key != "batch" }
	var warnings []string
	for {
		scale, err := search.NewScale(v.start, multiple)
		if err != nil {
			return nil, err
		}
		along := search.Search{Scale: scale}
		limit, err := tries.largest(ctx, along, fits)
		if err == nil {
			tries.givesUp = func() bool { return false }
			return tries.answer(ctx, key, along, limit, warnings)
		}
		if !errors.Is(err, errRefused) {
			return nil, err
		}
		for _, n := range v.start {
			multiple = append(multiple, min(n&-n, 32))
		}
		warnings = append(warnings,
			fmt.Sprintf("%s, so only multiples of %v were tried; --multiple-of sets others", tries.refused[0], multiple))
		tries.refused = nil
	}
}

// Document returns the answer in words.
func (f *Fit) Document() *doc.Document {
	d := f.DocumentIn(fit.Wording[report.Report]{
		Verb: "fits", Uncertain: true,
		Fitting: func(r *report.Report) []string {
			lines := []string{fmt.Sprintf("peak %s, with %s reserved (%s)",
				r.Peak(), units.Bytes(r.ReservedBytes), r.Evidence)}
			if slices.ContainsFunc(r.Layers, (*report.Layer).IsSqueezed) {
				lines = append(lines, "It fits only because some convolutions give up cuDNN's first plan, which may be slower.")
			}
			return lines
		},
		Failing: func(r *report.Report) []string {
			if !fits(r) {
				return r.Verdict()[:1]
			}
			l := r.Layers[slices.IndexFunc(r.Layers, (*report.Layer).LosesPreferredPlan)]
			return []string{"fits, but " + l.Name() + " does not get it", l.Rule.Text}
		},
		Subject: func(r *report.Report) (string, string) {
			return phrase.Either(f.noun == "script", "Script", "Model"), r.Subject + ": " + r.Run
		},
	})
	if shown := cmp.Or(f.Record, f.FailureRecord); shown != nil {
		for _, line := range shown.UnseenLines() {
			d.Field("Unseen", line)
		}
	}
	return d
}
