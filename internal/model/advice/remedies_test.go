package advice

import (
	"context"
	"fmt"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/replay"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/tracetest"
	"github.com/convcliff/convcliff/internal/units"
)

// A linearModel is a test double of a Runner. It needs a GiB for each sample, and half of that under autocast.
type linearModel struct{ target *engine.Target }

func (m linearModel) Close() {}

func (m linearModel) Run(ctx context.Context, request trace.Request) (*model.Run, error) {
	b := tracetest.New()
	b.Subject, b.Request = trace.Subject{Model: &trace.Name{Source: "net.py", Expression: "Net"}}, request
	bytes := request.Inputs[0].Shape[0] * units.GiB
	if request.Changes.AMP != "" {
		bytes /= 2
	}
	b.Op("relu", "act", "net.py:3", bytes)
	counted, err := replay.Count(ctx, m.target, &b.Trace)
	return &model.Run{Counted: counted, Runner: m, Planned: m.target}, err
}

func batchOf(samples int64) trace.Request {
	return trace.Request{Inputs: []trace.Tensor{{Shape: conv.Shape{samples, 8}}}, DType: conv.FP32}
}

func TestEachRemedyIsTried(t *testing.T) {
	m := linearModel{tracetest.Target(t, engine.Spec{Device: "rtx-4090", Torch: "2.10"})}
	for samples, want := range map[int64]string{
		32: "[--amp fp16: 16 GiB, true --batch 23: 23 GiB, true]",
		64: "[--batch 23: 23 GiB, true --amp fp16: 32 GiB, false]",
	} {
		run, err := m.Run(t.Context(), batchOf(samples))
		if err == nil {
			err = FindRemedies(t.Context(), run)
		}
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, r := range run.Remedies {
			got = append(got, fmt.Sprintf("%s: %d GiB, %t", r.Flags, *r.PeakBytes/units.GiB, *r.Cures))
		}
		if fmt.Sprint(got) != want || run.Cure == nil || !*run.Cure.Fits {
			t.Errorf("a batch of %d has the remedies %v, and the cure %+v", samples, got, run.Cure)
		}
	}
}

func TestFitFindsTheLastBatchThatFits(t *testing.T) {
	m := linearModel{tracetest.Target(t, engine.Spec{Device: "rtx-4090", Torch: "2.10"})}
	answer, err := FitModel(t.Context(), m, batchOf(2), "batch", nil)
	if err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprint(answer.Record.UsableBytes / units.GiB); string(*answer.Value) != want || answer.FailureRecord.OOM == nil {
		t.Errorf("the batch is %s, want %s", *answer.Value, want)
	}
}
