package torch

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
)

// anyCase draws a valid case, from the tiny to the largest.
func anyCase(t *rapid.T) conv.Case {
	bits := rapid.SampledFrom([]int{3, 8, 16, 29}).Draw(t, "bits")
	count := func(name string) int64 { return rapid.Int64Range(1, 1<<bits).Draw(t, name) }
	c := conv.Default()
	c.Batch, c.Groups = count("batch"), count("groups")
	c.InChannels, c.OutChannels = c.Groups*count("in"), c.Groups*count("out")
	c.Dims = rapid.IntRange(1, 3).Draw(t, "dims")
	c.Size, c.Kernel = conv.Shape{count("size") + 4}, conv.Shape{rapid.Int64Range(1, 3).Draw(t, "kernel")}
	c.Stride, c.Dilation = conv.Shape{rapid.Int64Range(1, 2).Draw(t, "stride")}, conv.Shape{rapid.Int64Range(1, 2).Draw(t, "dilation")}
	c.Padding = conv.Shape{rapid.Int64Range(0, 2).Draw(t, "padding")}
	c.DType = rapid.SampledFrom([]conv.DType{conv.FP16, conv.BF16, conv.FP32, conv.FP64}).Draw(t, "dtype")
	c.Pass = rapid.SampledFrom([]conv.Pass{conv.Forward, conv.DataGrad, conv.WeightGrad, conv.Train}).Draw(t, "pass")
	c.Layout, c.Bias, c.Benchmark = layoutIf(rapid.Bool().Draw(t, "last")), rapid.Bool().Draw(t, "bias"), rapid.Bool().Draw(t, "benchmark")
	if c.Transposed = rapid.Bool().Draw(t, "transposed"); !c.Transposed {
		c.PaddingMode = rapid.SampledFrom([]conv.PaddingMode{conv.Zeros, conv.Reflect, conv.Replicate, conv.Circular}).Draw(t, "mode")
		c.PaddingSame = c.Stride[0] == 1 && rapid.Bool().Draw(t, "same")
	}
	if c = c.Normalize(); c.Validate() != nil {
		t.Skip()
	}
	return c
}

func TestEveryOutcomeAddsUp(t *testing.T) {
	env := newEnv(t, "none")
	all := append(Releases(), env.Release)
	for range 10 { // A case has many keys.
		rapid.Check(t, func(t *rapid.T) {
			c := anyCase(t)
			env.Release = rapid.SampledFrom(all).Draw(t, "release")
			out := Run(c, env, workspaces(rapid.Int64Range(0, 1<<40).Draw(t, "workspace"), 1000))
			var atPeak, slack int64
			for i, a := range out.Allocations {
				if a.Bytes < 0 || a.Count < 1 || a.FreedBefore != 0 && (a.FreedBefore <= i || a.FreedBefore > len(out.Allocations)) {
					t.Fatalf("%v: allocation %d is %+v", c, i, a)
				}
				if a.AtPeak {
					atPeak, slack = add(atPeak, a.Bytes), add(slack, units.Mul(a.Count, smallSize+minBlock))
				}
			}
			switch {
			case len(out.Allocations) > 80:
				t.Fatalf("%v: %d allocations", c, len(out.Allocations))
			case out.Peak < c.TensorBytes() || out.Peak < atPeak || out.Peak > add(atPeak, slack) || out.Reserved < out.Peak:
				t.Fatalf("%v: peak %d, of which tensors %d and listed %d; reserved %d", c, out.Peak, c.TensorBytes(), atPeak, out.Reserved)
			case (out.OOM != nil) != (out.Reserved > env.Capacity), out.OOM != nil && out.Allocations[out.OOM.Index].Name != out.OOM.Allocation:
				t.Fatalf("%v: %+v with %d reserved", c, out.OOM, out.Reserved)
			case env.Release.Bare() && (out.Native || out.Peak != atPeak || out.Steps[0].Problem != c.Problem(out.Steps[0].Pass)):
				t.Fatalf("%v: bare cuDNN gives %+v", c, out)
			}
		})
	}
}

func spellAll(out Outcome) string {
	var names []string
	for _, a := range out.Allocations {
		name := a.Name
		if !a.AtPeak {
			name = "(" + name + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// Names in brackets are not alive at the peak.
func TestAllocationsOfEachPass(t *testing.T) {
	const layer = "in_channels=8 out_channels=8 size=16x16 kernel=3 padding=1 "
	for _, test := range []struct{ release, settings, want string }{
		{"2.10", "", "input, weight, bias, output, workspace"},
		{"2.10", "pass=dgrad", "input, weight, bias, output gradient, input gradient, dgrad workspace"},
		{"2.10", "pass=wgrad bias=false", "input, weight, output gradient, weight gradient, wgrad workspace"},
		{"2.10", "pass=train", "input, weight, bias, output, (workspace), output gradient, input gradient, (dgrad workspace), weight gradient, wgrad workspace, (bias gradient)"},
		{"2.10", "padding_mode=replicate layout=channels_last", "input, weight, bias, padded input, input copy, output, workspace"},
		{"none", "padding_mode=replicate layout=channels_last", "input, weight, bias, padded input, output, workspace"},
		{"2.10", "padding_mode=reflect pass=dgrad", "input, weight, bias, padded input, output gradient, padded input gradient, dgrad workspace, (input gradient)"},
		{"2.10", "size=16 dims=1 kernel=3 padding=1 layout=channels_last", "input, weight, bias, input copy, output, workspace"},
		{"1.13", "dtype=bf16", "input, weight, bias, output, column buffer"},
	} {
		if got := spellAll(Run(newCase(t, layer+test.settings), newEnv(t, test.release), workspaces(1<<20))); got != test.want {
			t.Errorf("%s %s:\n got %s\nwant %s", test.release, test.settings, got, test.want)
		}
	}
}

func TestManyGroupsMakeAShortList(t *testing.T) {
	c := newCase(t, "dtype=bf16 in_channels=2000000000 out_channels=2000000000 groups=1000000000 size=16x8 kernel=1 bias=false")
	out := Run(c, newEnv(t, "1.13"), nil)
	pieces := find(t, out, "output by group")
	if len(out.Allocations) != 5 || pieces.Arithmetic() != "999999999 × 2 × 128 × 2 B" || pieces.Request() != smallSegment {
		t.Errorf("%s; %s", spellAll(out), pieces.Arithmetic())
	}
	if extra := out.Peak - c.TensorBytes() - c.OutputBytes(); extra < 0 || extra > 3*smallSize {
		t.Errorf("the peak, %d, is not the tensors and a second output", out.Peak)
	}
}

func TestColumnBufferPastInt64(t *testing.T) {
	out := Run(newCase(t, "dtype=fp64 in_channels=4 out_channels=1 size=60000x60000 kernel=20000"), newEnv(t, "2.4"), nil)
	if out.Peak != math.MaxInt64 || !out.AtLeast || out.OOM == nil || out.Warnings[0].Code != warning.SizeOverflow {
		t.Errorf("%+v", out)
	}
}

func TestRulesSayWhy(t *testing.T) {
	const small = "in_channels=8 out_channels=8 size=8x8x8 kernel=3 "
	for _, test := range []struct{ release, settings, want string }{
		{"1.13", unet + "in_channels=63", "One input sample has 2156175000 elements, past the 32-bit limit of 2147483647, so PyTorch 1.13.1 does not call cuDNN."},
		{"2.6", unet + "in_channels=1 out_channels=63", "One output sample has 2156175000 elements"},
		{"2.9.0", small + "dtype=bf16", "PyTorch 2.9.0 does not call cuDNN 9.10.2 for a contiguous bf16 3d convolution."},
		{"1.13", small + "dtype=bf16", "PyTorch 1.13.1 does not call cuDNN for bf16."},
		{"2.7", small + "dilation=2 deterministic=true", "must be deterministic"},
		{"2.14", small + "transposed=true dilation=2 output_padding=1", "as large as the stride, 1x1x1."},
		{"2.14", small + "groups=8", "fp32 depthwise convolution of 8 channels"},
		{"2.10", small + "groups=8 batch=1000000 layout=channels_last", "The input has 4096000000 elements"},
	} {
		if out := Run(newCase(t, test.settings), newEnv(t, test.release), nil); out.Rule == nil || !strings.Contains(out.Rule.Text, test.want) {
			t.Errorf("%s %s: %+v, want %q", test.release, test.settings, out.Rule, test.want)
		}
	}
}

func TestReflect1DNeedsASmallGrid(t *testing.T) {
	const layer = "dims=1 batch=65536 in_channels=1 out_channels=1 size=8 kernel=3 padding=1 padding_mode=reflect "
	for _, test := range []struct {
		release, settings string
		refused           bool
	}{{"2.9", "", true}, {"2.9", "batch=65535", false}, {"2.10", "", false}, {"2.10", "pass=train", true}, {"2.14", "pass=train", false}} {
		if out := Run(newCase(t, layer+test.settings), newEnv(t, test.release), nil); (out.Unsupported != "") != test.refused {
			t.Errorf("%+v: %q", test, out.Unsupported)
		}
	}
}

func TestOperatorsLeaveOnlyTheirResults(t *testing.T) {
	c := newCase(t, "batch=2 in_channels=12 out_channels=12 groups=3 size=16x16 kernel=3 padding=1")
	for _, enabled := range []bool{true, false} {
		l := NewLedger(newEnv(t, "1.13"))
		l.EnableCuDNN(enabled)
		x, w := Tensor{Strided: true}, Tensor{Layout: conv.ChannelsLast}
		y, choice := l.Convolution(c, x, w, workspaces(5000))
		if y.Layout != layoutIf(enabled) || choice.Native == enabled || !enabled && choice.Rule.ID != RuleDisabled || l.Allocated() != c.OutputBytes() {
			t.Errorf("output %+v by %+v, with %d allocated", y, choice, l.Allocated())
		}
		g, choice := l.ConvolutionBackward(c, Tensor{Strided: true}, x, w, Mask{Input: true, Bias: true}, workspaces(5000))
		if g.Weight.ID != 0 || len(choice.Steps) != 1 || l.Allocation(g.Input.ID).Name != "input gradient" {
			t.Errorf("gradients %+v by %+v", g, choice)
		}
		for _, result := range []Tensor{y, g.Input, g.Bias} {
			l.Free(result.ID)
		}
		if l.Allocated() != 0 {
			t.Errorf("%d bytes are left", l.Allocated())
		}
	}
}

func TestBiasSumCanOutgrowItsGradient(t *testing.T) {
	c := newCase(t, "in_channels=128 out_channels=128 size=48x48x48 kernel=1 dtype=fp16 layout=channels_last pass=wgrad")
	sums := find(t, Run(c, newEnv(t, "2.10"), workspaces(0)), "partial sums for the bias")
	if sums.Bytes != 108<<20 || !sums.AtPeak || c.OutputBytes() != 27<<20 {
		t.Errorf("%+v for a gradient of %d bytes", sums, c.OutputBytes())
	}
}
