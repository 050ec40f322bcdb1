package model_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// openRehearsal is open, for the torch runner on an A100.
func openRehearsal(t testing.TB, release string, s trace.Subject) *fixture {
	t.Helper()
	return openSubject(t, release, engine.Spec{Device: "a100-80gb", Runner: "torch"}, s)
}

// The figures are a real A100's, from pytorch/pytorch issue 95024.
func TestARehearsalMatchesARealA100(t *testing.T) {
	t.Parallel()
	f := openRehearsal(t, "cuda-2.10", trace.Subject{Model: &trace.Name{Source: "torch.nn", Expression: "Conv3d(64, 32, 3, padding=1)"}})
	request := trace.Request{Inputs: inputs(t, "1x64x361x370x251"), DType: conv.FP16}
	r := f.run(request)
	layer := firstConvolution(r)
	if r.PeakBytes != 12874233344 || r.ReservedBytes != 12880707584 || *layer.WorkspaceBytes != 6437116048 {
		t.Errorf("peak %d, reserved %d, workspace %d", r.PeakBytes, r.ReservedBytes, *layer.WorkspaceBytes)
	}
	if r.Evidence != results.Rehearsed || r.Env.GPU != "" || !*r.Fits || r.AtPeak.Of(report.Workspace) != 6437116048 ||
		r.PeakAt.Allocation != "workspace" || !strings.HasPrefix(string(layer.Algorithm), "eng") {
		t.Errorf("%+v\n%+v", r, layer.Convolution)
	}

	// The trials of cudnn.benchmark are no part of the peak, and the verdict and the range are those of a trace.
	request.Changes.Benchmark = true
	tried := f.run(request)
	if tried.PeakBytes != r.PeakBytes || tried.TrialPeakBytes < r.PeakBytes || len(tried.Unchecked) != 0 {
		t.Errorf("with cudnn.benchmark: peak %d, trials %d, %q", tried.PeakBytes, tried.TrialPeakBytes, tried.Unchecked)
	}
	planned, err := tried.Planned.Run(t.Context(), firstConvolution(tried).Case)
	if err != nil || r.PeakHighBytes != nil || (*tried.PeakHighBytes-*planned.PeakHighBytes)/units.MiB != 0 {
		t.Errorf("the high peak is %d, and %d as planned: %v", *tried.PeakHighBytes, *planned.PeakHighBytes, err)
	}

	r = f.run(trace.Request{Inputs: inputs(t, "16x64x361x370x251"), DType: conv.FP16})
	if *r.Fits || r.OOM.Operator != "convolution" || r.PeakIs != results.PeakAtLeast ||
		!strings.HasPrefix(r.Error, "CUDA out of memory. Tried to allocate 31.97 GiB") {
		t.Errorf("%+v: %s", r.OOM, r.Error)
	}
}

func TestARehearsalMeetsPyTorchsOwnLimits(t *testing.T) {
	t.Parallel()
	f := openRehearsal(t, "cuda-2.10", trace.Subject{Model: &trace.Name{Source: "torch.nn", Expression: "Upsample(scale_factor=2, mode='bilinear')"}})
	r := f.run(trace.Request{Inputs: inputs(t, "1x64x4096x4096"), DType: conv.FP16, Changes: trace.Changes{ChannelsLast: true}})
	if *r.Fits || r.Refused == nil || r.Refused.Operator != "upsample_bilinear2d" || !strings.Contains(r.Refused.Reason, "INT_MAX") {
		t.Errorf("refused: %+v", r.Refused)
	}
}

func TestARehearsedScript(t *testing.T) {
	t.Parallel()
	const path = "testdata/rehearsed.py"
	f := openRehearsal(t, "2.16", trace.Subject{Script: []string{path}})
	r := f.run(trace.Request{Steps: 3})
	output := f.output()
	peaks := rows(output, "peak")
	if len(peaks) != 4 || r.Steps != 4 || r.Target.Allocator != "expandable_segments:True" {
		t.Fatalf("%d steps with allocator %q:\n%s", r.Steps, r.Target.Allocator, output)
	}
	if want := []string{fmt.Sprint(r.PeakBytes), fmt.Sprint(r.ReservedBytes)}; !slices.Equal(peaks[3], want) {
		t.Errorf("the report has %v, and the script saw %v", want, peaks[3])
	}
	if strings.Count(output, "selected 0\n") != 4 {
		t.Errorf("a mask selected something:\n%s", output)
	}
	if _, err := os.Stat("rehearsed.pt"); err == nil || !strings.Contains(strings.Join(r.Warnings, "\n"), "not kept: rehearsed.pt") {
		t.Errorf("the checkpoint was written, or not named: %q", r.Warnings)
	}
	if !slices.ContainsFunc(r.Growth, func(g report.Growth) bool { return g.Where == lineOf(t, path, "The leak") }) {
		t.Errorf("growth: %+v", r.Growth)
	}
	first := firstConvolution(r)
	if first.Module != "Net.block.0" || first.Where != lineOf(t, path, "tokens =") || first.Case.Pass != conv.Train || len(first.Steps) != 2 {
		t.Errorf("%+v\n%+v", first, first.Convolution)
	}
	if len(r.Caught) != 1 || r.Caught[0].RequestedBytes != 4<<40 || r.Caught[0].Where != lineOf(t, path, "2**40") || *r.Fits {
		t.Errorf("caught: %+v", r.Caught)
	}
	unseen := fmt.Sprint(r.Unseen)
	for _, want := range []string{"cudnn_batch_norm", "cudnn_rnn", "index (" + lineOf(t, path, `"selected"`)} {
		if !strings.Contains(unseen, want) {
			t.Errorf("%q is not among %s", want, unseen)
		}
	}
	if len(r.Unchecked) != 2 || r.PeakIs != results.PeakAtLeast {
		t.Errorf("the peak is %s, with the doubts %q", r.PeakIs, r.Unchecked)
	}
}

// BenchmarkRehearsal fails if a rehearsal takes more than twice as long as a trace in the same Python.
func BenchmarkRehearsal(b *testing.B) {
	for _, m := range foreign {
		b.Run(m.name, func(b *testing.B) {
			name, err := trace.ParseName(m.name)
			if err != nil {
				b.Fatal(err)
			}
			seconds := func(start func() *fixture) float64 {
				before := b.Elapsed()
				f := start()
				f.run(trace.Request{Inputs: inputs(b, m.input), Train: true, Changes: trace.Changes{AMP: m.amp}})
				f.Close()
				return (b.Elapsed() - before).Seconds()
			}
			var traced, rehearsed float64
			for b.Loop() {
				traced += seconds(func() *fixture { return open(b, "cuda-2.10", engine.Spec{Device: "a100-80gb"}, m.name) })
				rehearsed += seconds(func() *fixture { return openRehearsal(b, "cuda-2.10", trace.Subject{Model: name}) })
			}
			b.ReportMetric(rehearsed/traced, "rehearsal/trace")
			if rehearsed > 2*traced {
				b.Errorf("a rehearsal takes %.1f times as long as a trace", rehearsed/traced)
			}
		})
	}
}
