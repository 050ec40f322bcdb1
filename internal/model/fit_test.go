package model_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/trace"
)

func TestFitFindsTheEdge(t *testing.T) {
	f := open(t, "2.10", planned(t, "rtx-3090"), "testdata/monai_nets.py:dynunet")
	request := trace.Request{Inputs: inputs(t, "2x1x128x160x112"), Train: true, Changes: trace.Changes{AMP: conv.FP16}}
	fit := func(key string, multiple conv.Shape) *advice.Fit {
		answer, err := advice.FitModel(t.Context(), f, request, key, multiple)
		if err != nil || answer.Value == nil || answer.FirstFailure == nil {
			t.Fatalf("%s: %+v, %v", key, answer, err)
		}
		if !*answer.Record.Fits || answer.FailureRecord.OOM == nil || answer.Tried > 12 {
			t.Errorf("%s, after %d values: %q, then %q", key, answer.Tried, answer.Record.Verdict(), answer.FailureRecord.Verdict())
		}
		return answer
	}

	batch := fit("batch", nil)
	if n, _ := strconv.Atoi(string(*batch.Value)); strconv.Itoa(n+1) != string(*batch.FirstFailure) || batch.Record.Layers[0].Case.Batch != int64(n) {
		t.Errorf("batch %s, then %s", *batch.Value, *batch.FirstFailure)
	}

	size := fit("size", conv.Shape{32, 32, 16})
	got := size.Record.Layers[0].Case.Size
	if got.String() != string(*size.Value) || got[0]%32+got[1]%32+got[2]%16 != 0 || got[0] <= 128 {
		t.Errorf("size %s was traced as %v", *size.Value, got)
	}

	// A U-Net refuses most sizes, so without a multiple the search takes the input's own.
	guessed := fit("size", nil)
	if *guessed.Value != *size.Value || !strings.Contains(strings.Join(guessed.Warnings, ""), "multiples of 32x32x16") {
		t.Errorf("size %s, with warnings %q", *guessed.Value, guessed.Warnings)
	}
}
