package explain

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/paste"
)

// oomOf words an error on a card of 24 GiB. The figures are in GiB.
func oomOf(request, free, allocated, cached float64, between string) string {
	return fmt.Sprintf("CUDA out of memory. Tried to allocate %.2f GiB. GPU 0 has a total capacity of 24.00 GiB of which "+
		"%.2f GiB is free. %sOf the allocated memory %.2f GiB is allocated by PyTorch, and %.2f GiB is reserved by PyTorch "+
		"but unallocated.\n", request, free, between, allocated, cached)
}

func inCall(code string) string { return "  File \"a.py\", line 1, in f\n    return " + code + "\n" }

var triaged = map[string]string{
	oomOf(5, 2, 15, 6, ""):         "fragmentation certain",
	oomOf(5, 3, 17, 3, ""):         "fragmentation likely",
	oomOf(0.02, 0.01, 23, 0.2, ""): "too_much likely", // A small cache would not have saved a full card.
	oomOf(5, 3, 20, 0.5, ""):       "too_much certain",
	oomOf(30, 3, 10, 10, ""):       "too_much certain",
	oomOf(2, 1, 3, 0, "Process 7 has 19.00 GiB memory in use. This process has 4.00 GiB memory in use. "):  "other_process certain",
	oomOf(9, 1, 19, 0, "Process 7 has 3.00 GiB memory in use. This process has 20.00 GiB memory in use. "): "too_much certain",
	oomOf(2, 1, 22, 0, "Process 7 has 23.00 GiB memory in use. "):                                          "too_much certain",
	oomOf(2, 1, 3, 0, "This process has 4.00 GiB memory in use. "):                                         "other_process likely",
	oomOf(2, 1, 3, 0, ""): "other_process likely",
	oomOf(2, 1, 3, 0, "This process has 23.00 GiB memory in use. "): "outside_allocator likely",
	oomOf(2, 12, 11, 0, "12.00 GiB allowed; "):                      "memory_fraction certain",
	oomOf(2, 12, 11, 0, ""):                                         "unexplained certain",
	"Tried to allocate 2.00 GiB":                                    "unexplained certain",

	"Currently allocated : 2.00 GiB\nRequested : 256.00 MiB\nDevice limit : 6.00 GiB\nFree (according to CUDA): 0 bytes": "unexplained certain",

	"torch==2.9.1\n" + inCall("F.conv3d(") + oomOf(18, 14, 9, 0, ""):                               "column_buffer likely, too_much certain",
	"torch==2.9.1\nnvidia-cudnn-cu12==9.16.0.29\n" + inCall("F.conv3d(") + oomOf(18, 14, 9, 0, ""): "too_much certain",
	"torch==2.10.0\n" + inCall("F.conv3d(") + oomOf(18, 14, 9, 0, ""):                              "too_much certain",
	"torch==2.9.1\n" + inCall("F.conv2d(") + oomOf(18, 14, 9, 0, ""):                               "too_much certain",
	inCall("F.conv3d(") + oomOf(18, 14, 9, 0, ""):                                                  "too_much certain, column_buffer possible",
	"torch==2.3.1\n" + inCall("F.conv2d(") + oomOf(108, 14, 9, 0, ""):                              "column_buffer likely, too_much certain",
	"torch==2.3.1\n" + inCall("torch.softmax(x)") + oomOf(108, 14, 9, 0, ""):                       "not_convolution certain, too_much certain",
	"torch==2.9.1\n" + inCall("F.conv3d(") + "HIP out of memory. Tried to allocate 18.00 GiB":      "not_cuda certain",

	// The largest cause leads, however sure a smaller one is.
	inCall("F.conv3d(") + oomOf(15, 13, 3, 7, ""):                     "column_buffer likely, fragmentation likely",
	"torch==2.9.1\n" + inCall("F.conv3d(") + oomOf(8, 5, 6, 12, ""):   "column_buffer likely, fragmentation certain",
	"torch==2.9.1\n" + inCall("F.conv3d(") + oomOf(1, 0.5, 15, 7, ""): "fragmentation certain, column_buffer likely",

	"torch==2.11.0\nGPU 0: Tesla V100-SXM2-32GB\nGET was unable to find an engine":                "card_dropped likely, no_engine certain",
	"memory allocation failed with OOM on device 0 while trying to allocate 4294967296 bytes":     "recovered certain",
	"UserWarning: Plan failed with a cudnnException: cudnn_status: CUDNN_STATUS_NOT_SUPPORTED ()": "harmless_warning certain",
}

func triageOf(t *testing.T, text string) *Triage {
	t.Helper()
	q, err := intake.Resolve(t.Context(), nil, &intake.Given{Error: new("-"), Stdin: strings.NewReader(text)})
	if _, ok := errors.AsType[*intake.OnlyError](err); !ok {
		t.Fatalf("%q gives %v", text, err)
	}
	return TriageOf(q)
}

func TestTriage(t *testing.T) {
	for text, want := range triaged {
		triage := triageOf(t, text)
		var got []string
		for _, f := range triage.Message.Details {
			got = append(got, fmt.Sprint(f.Code, " ", f.Certainty))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s\ngives %q, want %q", text, got, want)
		}
	}
}

func TestAnErrorIsAccountedForOnlyByAPlanThatFailsSo(t *testing.T) {
	b := engine.New(engine.Options{Python: "none"})
	defer b.Close()
	const small = "in_channels=4 out_channels=4 size=8x8x8 kernel=3 padding=1 cudnn=none "
	const missing = `"replication_pad3d_cuda" not implemented for 'BFloat16'`
	for _, c := range []struct {
		settings, message string
		isAccounted       bool
	}{
		{small + "padding_mode=replicate dtype=bf16 torch=2.1.2", missing, true},
		{small + "padding_mode=replicate dtype=bf16 torch=2.2", missing, false},
		{small, "CUDA error: an illegal memory access was encountered", false},
		{small, "Plan failed with a cudnnException: CUDNN_STATUS_NOT_SUPPORTED", true},
	} {
		e := explained(t, b, c.settings, c.message)
		if strings.Contains(strings.Join(e.Unchecked, ""), "cannot account") == c.isAccounted {
			t.Errorf("%s with %s: got %q", c.settings, c.message, e.Unchecked)
		}
	}
}

// Any text with an error gives a finding, and a report with no control characters.
func FuzzTriage(f *testing.F) {
	for text := range triaged {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if errlog.Read(text).Check() != nil {
			return
		}
		if _, err := paste.Layers(text); err == nil {
			return
		}
		triage := triageOf(t, text)
		report := triage.Document().Text(0)
		if len(triage.Message.Findings) == 0 || strings.ContainsAny(report, "\x1b\r$`") {
			t.Fatalf("got %q", report)
		}
	})
}

func TestNoCureIsClaimedForAnErrorThatThePlanDoesNotShow(t *testing.T) {
	b := newBench(t)
	const layer = "in_channels=32 out_channels=32 size=78 kernel=3 padding=1 dtype=fp16 cudnn=9.20 torch=2.10"
	if e := explained(t, b, layer, ""); len(e.Remedies) == 0 {
		t.Fatalf("by itself the layer has no remedy: %s", e.Cause)
	}
	e := explained(t, b, layer, "RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED")
	wantIn(t, e.Document().Text(0), "cannot account for the error", "None is claimed", "!slabs", "!channels-last")
}

func TestAnotherRuntimeIsNotSentToPyTorchsCommands(t *testing.T) {
	text := triageOf(t, "OP Conv(Conv.0) running in Fallback mode. May be extremely slow.").Document().Text(0)
	wantIn(t, text, "cuDNN's fallback list", "set cudnn_conv_algo_search to HEURISTIC", "!convcliff")
}
