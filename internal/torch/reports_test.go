package torch

import (
	"math"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
)

// a100 is what the allocator may reserve on an A100 80GB.
const a100 = 85100068864 - 580<<20

// newCase reads "key=value key=value".
func newCase(t testing.TB, settings string) conv.Case {
	t.Helper()
	c := conv.Default()
	for pair := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(pair, "=")
		if err := c.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	c = c.Normalize()
	if err := c.Validate(); err != nil {
		t.Fatal(err)
	}
	return c
}

func newEnv(t testing.TB, release string) Env {
	t.Helper()
	r, err := Lookup(release)
	if err != nil {
		t.Fatal(err)
	}
	return Env{Release: r, DeviceVer: 800, SMs: 108, Capacity: a100}
}

// workspaces is a planner with the same list for every problem. Engines are numbered from 100.
func workspaces(list ...int64) Planner {
	return func(_ conv.Problem, rank int) (Plan, Answer) {
		if rank >= len(list) {
			return Plan{}, NoMore
		}
		return Plan{Engine: int64(100 + rank), Workspace: list[rank]}, Found
	}
}

func find(t testing.TB, out Outcome, name string) Allocation {
	t.Helper()
	for _, a := range out.Allocations {
		if a.Name == name {
			return a
		}
	}
	t.Fatalf("no %q among %v", name, out.Allocations)
	return Allocation{}
}

const unet = "dtype=fp16 out_channels=32 kernel=3 padding=1 size=370x370x250 "

func TestReportedFailures(t *testing.T) {
	for _, test := range []struct {
		release, settings    string
		columns              int64
		requested, allocated string
	}{
		{"1.13.1", unet + "in_channels=64", 118281600000, "110.16 GiB", "6.12 GiB"},
		{"1.13.1", unet + "in_channels=63", 116433450000, "108.44 GiB", "6.06 GiB"},
		{"1.13.1", unet + "in_channels=64 size=362x370x251", 116187056640, "108.21 GiB", "6.01 GiB"},                  // PyTorch issue 95024
		{"2.3.1", unet + "in_channels=128 out_channels=128 size=256x256x256", 115964116992, "108.00 GiB", "8.00 GiB"}, // 136479
	} {
		out := Run(newCase(t, test.settings), newEnv(t, test.release), nil)
		if !out.Native || out.Kernel != "slow_conv_dilated3d" || out.Rule.ID != RuleIndex32 || out.OOM == nil || out.Unsupported != "" {
			t.Fatalf("%s: %+v", test.settings, out)
		}
		if got := out.Allocations[out.OOM.Index]; got.Name != "column buffer" || got.Bytes != test.columns || out.Steps[0].Workspace != test.columns {
			t.Errorf("%s: failed at %+v, want columns of %d", test.settings, got, test.columns)
		}
		if r, a := formatSize(out.OOM.Requested), formatSize(out.OOM.Allocated); r != test.requested || a != test.allocated {
			t.Errorf("%s: tried %s with %s allocated, want %s with %s", test.settings, r, a, test.requested, test.allocated)
		}
	}
}

func TestReportedPeakOfIssue95024(t *testing.T) {
	out := Run(newCase(t, unet+"in_channels=64 size=361x370x251"), newEnv(t, "1.13.1"), workspaces(6437116048))
	if out.Native || out.OOM != nil || out.Peak != 12874233344 || out.Reserved != 12880707584 {
		t.Errorf("%+v", out)
	}
}

func TestReportedSizesThatRun(t *testing.T) {
	for _, test := range []struct{ release, settings string }{
		{"1.13.1", unet + "in_channels=62"},
		{"2.3.1", unet + "in_channels=128 out_channels=128 size=248x248x248"},
	} {
		if out := Run(newCase(t, test.settings), newEnv(t, test.release), workspaces(6434407152)); out.Native || out.OOM != nil {
			t.Errorf("%s: %+v", test.settings, out)
		}
	}
}

func TestReportedPeaksOfIssue166643(t *testing.T) {
	c := newCase(t, "dtype=bf16 in_channels=96 out_channels=96 size=6x626x626 kernel=3")
	for _, test := range []struct {
		cudnn   string
		scratch int64
		gib     float64
	}{{"9.10.2", 8074100736, 8.5054}, {"9.15.1", 750979600, 1.6773}} {
		env := newEnv(t, "2.9.1")
		env.CuDNN = test.cudnn
		l := NewLedger(env)
		l.Alloc("input", Input, c.InputBytes())
		l.Alloc("weight", Parameter, c.WeightBytes())
		l.Alloc("bias", Parameter, c.BiasBytes())
		l.Convolution(c, Tensor{}, Tensor{}, workspaces(750979600)) // Its output stays alive.
		_, choice := l.Convolution(c, Tensor{}, Tensor{}, workspaces(750979600))
		// That process had a history, so one output's unsplit remainder, under 1 MiB, may differ.
		if got := float64(l.Peak()) / (1 << 30); math.Abs(got-test.gib) > 1.0/1024 || choice.Steps[0].Workspace != test.scratch {
			t.Errorf("cuDNN %s: peak %.4f GiB by %+v, want %v", test.cudnn, got, choice, test.gib)
		}
	}
	if got := find(t, Run(c, newEnv(t, "2.9.1"), nil), "cuBLAS workspace").Bytes; got != 8519680 {
		t.Errorf("cuBLAS has %d bytes", got)
	}
}

func TestReportedTensorsWithNoCliff(t *testing.T) {
	out := Run(newCase(t, "batch=8 in_channels=1 out_channels=256 size=500x500 kernel=5"), newEnv(t, "2.10"), workspaces(1476224))
	if y := find(t, out, "output"); y.Bytes != 2015363072 || y.FreedBefore != 0 || find(t, out, "workspace").FreedBefore == 0 {
		t.Errorf("%+v", out.Allocations)
	}
	out = Run(newCase(t, "in_channels=3 out_channels=64 size=224x224 kernel=3 padding=1"), newEnv(t, "2.10"), workspaces(0))
	got := [3]int64{find(t, out, "input").Bytes, find(t, out, "weight").Bytes + find(t, out, "bias").Bytes, find(t, out, "output").Bytes}
	if got != [3]int64{602112, 7168, 12845056} {
		t.Error(got)
	}
}

func TestArithmetic(t *testing.T) {
	out := Run(newCase(t, unet+"in_channels=64"), newEnv(t, "2.6"), nil)
	for name, want := range map[string]string{
		"column buffer": "64 × 27 × 34225000 × 2 B", "input": "64 × 34225000 × 2 B", "bias": "32 × 2 B", "cuBLAS workspace": "",
	} {
		if got := find(t, out, name).Arithmetic(); got != want {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	for name, settings := range map[string]string{
		"forward": unet + "in_channels=62",
		"train":   unet + "in_channels=62 pass=train padding_mode=circular",
		"native":  unet + "in_channels=64",
		"groups":  "dtype=bf16 in_channels=2000000 out_channels=2000000 groups=1000000 size=8x8 kernel=3",
	} {
		c, env, plans := newCase(b, settings), newEnv(b, "1.13"), workspaces(6434407152)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Run(c, env, plans)
			}
		})
	}
}
