package torch

import (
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
		if r, a := FormatSize(out.OOM.Requested), FormatSize(out.OOM.Allocated); r != test.requested || a != test.allocated {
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
