package model_test

import (
	"html"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/advice"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/report/plot"
)

func TestPictureSaysWhatTheTerminalSays(t *testing.T) {
	f := open(t, "1.13", engine.Spec{Device: "rtx-3090", CuDNN: "none"}, "testdata/half_unet.py:HalfUNet")
	run := f.run(trace.Request{Inputs: inputs(t, "128x1x256x256"), Train: true, Steps: 1})
	if run.OOM == nil {
		t.Fatalf("it must run out of memory: %q", run.Verdict())
	}
	// With no cuDNN, whether a smaller batch fits is unknown.
	if err := advice.FindRemedies(t.Context(), run); err != nil {
		t.Fatal(err)
	}
	picture := run.Picture()

	page := string(picture.Findings.HTML())
	for _, want := range append(run.Verdict(), "whether that fits is unknown", "<pre>") {
		if !strings.Contains(html.UnescapeString(page), want) {
			t.Errorf("no %q in the findings:\n%s", want, page)
		}
	}
	marked := picture.Owners[picture.Marks[0].Point]
	if name := picture.Layers[marked].Name; name != run.OOM.Module {
		t.Errorf("the failure's mark opens %s, and the run fails in %s", name, run.OOM.Module)
	}
	for row, layer := range picture.Layers {
		if (layer.Failure != "") != (row == marked) || layer.What == "" {
			t.Errorf("the row of %s has the failure %q, and is %q", layer.Name, layer.Failure, layer.What)
		}
	}
}

func TestPictureShowsARefusedOperator(t *testing.T) {
	f := open(t, "2.10", engine.Spec{Torch: "2.10", CuDNN: "none"}, "testdata/operators.py:by_channels")
	picture := f.run(trace.Request{Inputs: inputs(t, "32x64x512x512"), DType: conv.FP16, Changes: trace.Changes{ChannelsLast: true}}).Picture()
	isMarked := func(l plot.ModelLayer) bool {
		return l.Failure != "" && strings.Contains(l.What, "upsample_bilinear2d")
	}
	if picture.Title != "Cannot run: PyTorch refuses upsample_bilinear2d" || !slices.ContainsFunc(picture.Layers, isMarked) {
		t.Errorf("the title is %q, and the layers %+v", picture.Title, picture.Layers)
	}
}
