package model_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
)

func TestTheTraceBehavesLikeCUDA(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			f := open(t, release, bare, "testdata/like_cuda.py")
			f.run(trace.Request{Steps: 1000})
			if output := f.output(); !strings.Contains(output, "all checks passed") {
				t.Error(output)
			}
		})
	}
}

// unlike holds the layers whose figures may differ from a CUDA build's, with the operator that a report names for it.
var unlike = map[string]string{
	"batch_norm1d": "native_batch_norm", "batch_norm2d_eval/channels_last": "native_batch_norm_backward",
	"group_norm":        "native_group_norm",
	"glu/channels_last": "glu_backward", "bicubic/channels_last": "upsample_bicubic2d_backward", "unfold": "col2im",
	"global_pool/channels_last": "mean", "mean_and_variance/channels_last": "var", "index": "index_put",
	"attention/fp32": efficient, "attention_causal/fp32": efficient, "attention_masked": efficient,
	"attention_causal/amp": "_scaled_dot_product_flash_attention",
	// The same tensors in another order leave other blocks unsplit.
	"roll_flip/fp32": "",
	// Under a dispatch mode this backward formula keeps one more temporary.
	"bce_with_logits": "",
}

const efficient = "_scaled_dot_product_efficient_attention_backward"

// testdata/cuda/record.py says how the figures were made.
func TestLayersAllocateWhatACUDABuildDoes(t *testing.T) {
	page, err := os.ReadFile("../../docs/evidence.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, release := range []string{"2.10", "2.16"} {
		t.Run(release, func(t *testing.T) {
			exact, all := compareLayers(t, release)
			var promised, of int
			claim := regexp.MustCompile(`\d+ of \d+ on ` + regexp.QuoteMeta(release)).Find(page)
			_, err := fmt.Sscanf(string(claim), "%d of %d", &promised, &of)
			if err != nil || exact < promised || all != of {
				t.Errorf("%d of %d are exact, and docs/evidence.md says %q", exact, all, claim)
			}
		})
	}
}

func compareLayers(t *testing.T, release string) (exact, all int) {
	recorded, err := os.ReadFile("testdata/cuda/" + release + ".0.txt")
	if err != nil {
		t.Fatal(err)
	}
	f := open(t, release, engine.Spec{CuDNN: "none"}, "testdata/cuda/layers.py")
	run := f.run(trace.Request{Steps: 1000})
	got, want := rows(f.output(), "layer"), rows(string(recorded), "layer")
	if len(got) != len(want) {
		t.Fatalf("%d layers were traced, and %d recorded", len(got), len(want))
	}
	for i := range want {
		name := want[i][0]
		layer, _, _ := strings.Cut(name, "/")
		operator, known := unlike[name]
		if !known {
			operator, known = unlike[layer]
		}
		switch {
		case slices.Equal(got[i], want[i]):
			exact++
		case !known || got[i][1] != want[i][1]:
			t.Errorf("after forward, its peak, after backward, its peak:\n got %v\nwant %v", got[i], want[i])
		case operator != "" && !slices.ContainsFunc(run.Unseen, func(u report.Unseen) bool { return u.Name == operator }):
			t.Errorf("%s differs, and the report does not name %s", name, operator)
		}
	}
	return exact, len(want)
}

// The figures for 2.10 are those of its CUDA build, run over a stand-in driver.
func TestABiasGoesThroughCuBLASLt(t *testing.T) {
	const cublas = 8519680
	for _, c := range []struct {
		function, rules string
		want            map[string]bool // by the inputs
	}{
		{"nn.functional.linear(x, *rest)", "2.10", map[string]bool{
			"4x8 6x8 6": true, "2x4x8 6x8 6": true, "2x2x4x8 6x8 6": true,
			"4x8 6x8": false, "4x8 1x8 1": false, "4x1 6x1 6": false, "1x8 6x8 6": false, "8 6x8 6": false,
		}},
		{"nn.functional.linear(x, *rest)", "2.11", map[string]bool{"1x8 6x8 6": true}},
		{"torch.addmm(x, *rest[:2], beta=len(rest) - 1)", "2.10", map[string]bool{
			"6 4x8 8x6": true, "4x6 4x8 8x6": false, "6 4x8 8x6 1": false, // A fourth input makes beta 2.
		}},
	} {
		f := open(t, "2.10", engine.Spec{Torch: c.rules, CuDNN: "none"}, "torch:lambda x, *rest: "+c.function)
		for shapes, want := range c.want {
			workspace := f.run(trace.Request{Inputs: inputs(t, strings.Fields(shapes)...)}).AtPeak.Of(report.Workspace)
			if want && workspace != cublas+units.MiB || !want && workspace != cublas {
				t.Errorf("%s on %s, by the rules of %s: %d B of workspace", c.function, shapes, c.rules, workspace)
			}
		}
	}
}

func TestLayoutsFollowTheBackEnd(t *testing.T) {
	chain := "torch.nn:Sequential(Conv3d(8, 8, 3, padding=1), Conv3d(8, 8, 3, padding=1))"
	for dtype, want := range map[conv.DType][]bool{conv.FP16: {true, true}, conv.BF16: {true, false}} {
		// PyTorch 1.13 gives bf16 to its own kernels, whose results are contiguous.
		f := open(t, "1.13", engine.Spec{CuDNN: "none"}, chain)
		request := trace.Request{Inputs: inputs(t, "2x8x16x16x16"), DType: dtype, Changes: trace.Changes{ChannelsLast: true}}
		var got []bool
		for _, e := range f.run(request).Trace.OfType(trace.Op) {
			if e.Conv != nil {
				got = append(got, e.Conv.Input.ChannelsLast)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: whether each input is channels-last: %s", dtype, diff)
		}
	}
}

func TestWhatIsUnseenIsNamed(t *testing.T) {
	const path = "testdata/unseen.py"
	run := open(t, "2.10", bare, path+":Selective").run(trace.Request{Inputs: inputs(t, "64x64")})
	var got [][3]string
	for _, u := range run.Unseen {
		got = append(got, [3]string{u.Name, u.Reason, string(u.Where)})
	}
	last := lineOf(t, path, "x[x > 0]")
	for _, want := range [][3]string{
		{"mine::fused", "extension", lineOf(t, path, "mine.fused(")},
		{"truth value of a tensor", report.UnseenValue, lineOf(t, path, "if (x")},
		{"indexing by a mask", report.UnseenShape, last},
		{"sort", report.UnseenScratch, last},
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%v is not among %v", want, got)
		}
	}

	f := open(t, "2.10", bare, path+":opaque")
	if _, err := f.Run(t.Context(), trace.Request{Inputs: inputs(t, "64x64")}); err == nil || !strings.Contains(err.Error(), "no meta kernel for mine::opaque") {
		t.Errorf("an operator with only a CUDA kernel: %v", err)
	}
}
