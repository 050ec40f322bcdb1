package explain

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/slowpath"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// patchEmbedding is Qwen3-VL's, as in pytorch/pytorch#174051.
const patchEmbedding = "device=h100 in_channels=3 out_channels=1152 kernel=2x16x16 stride=2x16x16 size=2x16x16 " +
	"batch=4096 dtype=bf16 "

func TestSlowPaths(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct {
		settings string
		trouble  Trouble
		path     slowpath.Path
		cause    []string
		best     remedy.Kind
		remedies []string
	}{
		{patchEmbedding + "torch=2.9.1", Native, slowpath.SampleLoop,
			[]string{"The harm is time", "4,096 samples one by one", "10 to 20 times", "pytorch/pytorch#174051", "!column buffer"},
			remedy.Linear, []string{"channels-last", "Use PyTorch 2.10.0", "!slabs", "!batch"}},
		{patchEmbedding + "torch=2.11", NoTensorCores, slowpath.NoTensorCores, []string{"14.5 billion", "sglang-omni#132"},
			remedy.Linear, []string{"!PyTorch 2.9"}},
		{"in_channels=32 out_channels=32 size=64 kernel=3 padding=1 dtype=fp16 torch=2.9.1", Native, slowpath.OwnKernel,
			[]string{"column buffer of 432.00 MiB", "pytorch/pytorch#166122", "!The harm is time"}, remedy.Layout, []string{"!F.linear"}},
		{"in_channels=514 out_channels=1 size=256x256 kernel=31 padding=15 dtype=fp16 benchmark=true torch=2.10 cudnn=9.20",
			SlowStart, slowpath.LongTrials, []string{"first call is slow", "961 positions", "pytorch/pytorch#51044"},
			remedy.Benchmark, []string{"!slabs"}},
	} {
		t.Run(c.settings, func(t *testing.T) {
			e := explained(t, b, c.settings, "")
			if e.Trouble != c.trouble || !e.Slow.Is(c.path) || len(e.Remedies) == 0 || e.Remedies[0].Kind != c.best {
				t.Errorf("got %s, %+v and\n%s", e.Trouble, e.Slow, texts(e.Remedies))
			}
			wantIn(t, e.Cause, c.cause...)
			wantIn(t, texts(e.Remedies), c.remedies...)
			for _, run := range e.Releases {
				if run.Record.Backend == results.BackendNative && !run.Affected {
					t.Errorf("%s runs on PyTorch's own kernel, and is not affected", run.Span())
				}
			}
		})
	}
}

func TestACompiledPlanIsTheCauseWhereNothingElseIs(t *testing.T) {
	r := &results.Record{Case: caseOf(t, "in_channels=8 out_channels=8 size=8x8 kernel=3"), Backend: results.BackendCuDNN,
		WarningCodes: []warning.Code{warning.RuntimeCompiled}}
	d := Diagnosis{Trouble: NoTrouble}.withSlowPath(r, slowpath.Of(r, 900))
	if d.Trouble != SlowStart {
		t.Errorf("got %+v", d)
	}
	wantIn(t, d.Cause, "compiled on first use", "NVIDIA/cudnn-frontend#1066")
}

func TestOnlyPatchesThatDoNotOverlapAreAProduct(t *testing.T) {
	for settings, want := range map[string]bool{
		"": true, "size=4x30 stride=1x4": true, "kernel=1 stride=1": true,
		"stride=2": false, "stride=5": false, "padding=1": false, "dilation=2": false, "groups=2": false,
		"transposed=true": false, "size=4x4 stride=1 padding=same": false,
	} {
		c := caseOf(t, "in_channels=4 out_channels=4 size=32x32 kernel=4 stride=4 "+settings)
		if slowpath.IsMatrixProduct(c) != want {
			t.Errorf("%v: want %t", c, want)
		}
	}
}

// The printed line must equal the layer, gradients too, and the ledger must hold what PyTorch holds while it runs.
func TestLinearIsTheLayer(t *testing.T) {
	t.Parallel()
	var jobs []map[string]any
	var cases []conv.Case
	for _, settings := range []string{
		"size=2x16x16 kernel=2x16x16 stride=2x16x16 batch=64", "size=4x64x48 kernel=2x8x8 stride=2x8x8",
		"size=96x96 kernel=8 stride=8", "size=100x93 kernel=14 stride=14 bias=false", "size=96x96 kernel=2 stride=2 batch=1",
		"size=8x200 kernel=8x4 stride=1x4", "size=4001 dims=1 kernel=5 stride=5", "size=64x64 kernel=1",
		"size=96x96 kernel=8 stride=8 layout=channels_last", "size=2x16x16 kernel=2x16x16 batch=64 layout=channels_last",
	} {
		for _, pass := range []string{"fwd", "train"} {
			c := caseOf(t, "in_channels=3 out_channels=48 batch=4 pass="+pass+" "+settings)
			cases = append(cases, c)
			jobs = append(jobs, map[string]any{"code": "import torch", "how": remedy.AsLinear(c).ForLayer, "layer": c.Layer(),
				"input": append([]int64{c.Batch, c.InChannels}, c.Size...), "train": pass == "train",
				"layout": remedy.MemoryFormat(c.Layout, c.Dims)})
		}
	}
	text, _ := json.Marshal(jobs)
	if got := strings.Join(runPython(t, "2.10", "testdata/linear.py", text), ""); got != strconv.Itoa(len(jobs)) {
		t.Errorf("%s of %d layers were checked", got, len(jobs))
	}
	bare, _ := torch.Lookup(torch.None) // It does not round.
	for i, word := range runPython(t, "2.10", "testdata/peak.py", text) {
		run := torch.NewLedger(torch.Env{Release: bare, Capacity: torch.Unlimited}).NewSplit(cases[i], nil)
		run.Linear()
		got, _ := strconv.ParseInt(word, 10, 64)
		if cases[i].Layout == conv.Contiguous && max(got-run.Peak(), run.Peak()-got) > got/100 { // peak.py has no other.
			t.Errorf("%v: PyTorch peaks at %d, the ledger at %d", cases[i], got, run.Peak())
		}
	}
}
