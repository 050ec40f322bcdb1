package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/firstplan"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// planning returns a bench that sees the named cuDNNs, and no Python.
func planning(t *testing.T, o engine.Options, cudnns ...string) *engine.Engine {
	t.Helper()
	for _, version := range cudnns {
		testenv.CuDNN(t, version)
	}
	o.Python = "none"
	b := engine.New(o)
	t.Cleanup(b.Close)
	return b
}

// job reads "key=value key=value ..." for the keys of a case and a target. The last of a key counts.
func job(t *testing.T, settings string) engine.Job {
	t.Helper()
	j := engine.Job{Case: conv.Default(), Spec: engine.Spec{Device: "a100-80gb"}}
	for pair := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(pair, "=")
		set := j.Case.Set
		if slices.Contains(engine.SpecKeys(), key) {
			set = j.Spec.Set
		}
		if err := set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	return j
}

func planOne(t *testing.T, b *engine.Engine, settings string) results.Record {
	t.Helper()
	j := job(t, settings)
	r, err := b.Run(t.Context(), j.Case, j.Spec)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func planAll(t *testing.T, b *engine.Engine, jobs []engine.Job) (records []results.Record) {
	t.Helper()
	err := b.RunAll(t.Context(), slices.Values(jobs), func(some []results.Record) error {
		records = append(records, some...)
		return nil
	})
	if err != nil || len(records) != len(jobs) {
		t.Fatalf("%d records for %d jobs: %v", len(records), len(jobs), err)
	}
	return records
}

func allocation(r results.Record, name string) int64 {
	for _, a := range r.Allocations {
		if a.Name == name && a.Bytes != nil {
			return *a.Bytes
		}
	}
	return -1
}

const unetLayer = "dtype=fp16 in_channels=62 out_channels=32 size=370x370x250 kernel=3 padding=1 "

func TestKnownPlansOfBareCuDNN(t *testing.T) {
	every, later := []string{"9.10.2", "9.17", "9.20"}, []string{"9.17", "9.20"}
	b := planning(t, engine.Options{}, every...)
	type known struct {
		cudnns    []string
		settings  string
		engine    string
		workspace int64 // -1 if only the engine is known
		notes     string
	}
	const regression = "dtype=fp32 layout=channels_last batch=2 in_channels=64 out_channels=64 size=128"
	table := []known{
		{every, "in_channels=32", "eng22", 4380855312, "tensor cores"},
		{every, "in_channels=56", "eng22", 6023696784, "tensor cores"},
		{every, "in_channels=57", "eng47", 6092148512, "tensor cores"},
		{every, "", "eng47", 6434407152, "tensor cores"},
		{every, "layout=channels_last", "eng47", 0, "tensor cores"},
		{every, "dtype=fp32", "eng48", 12868814288, "tensor cores"},
		{every, "dtype=bf16", "eng28", 0, ""},
		{later, "in_channels=64", "eng71", 6571310976, "runtime-compiled"},
		{every, "device=h100-80gb in_channels=56", "eng62", 6023696915, "tensor cores"},
		{every, "device=h100-80gb in_channels=57", "eng28", 0, "fallback list"},
		{every, "device=h100-80gb", "eng28", 0, "fallback list"},
		{every[:2], regression, "eng48", 1074184208, "tensor cores"},
		{every[2:], regression, "eng38", 2147926032, "tensor cores"},
	}
	for channels := 63; channels <= 72; channels++ {
		settings := fmt.Sprint("in_channels=", channels)
		table = append(table, known{every[:1], settings, "eng0", 0, ""})
		if channels%2 == 1 {
			table = append(table, known{later, settings, "eng28", 0, ""})
		} else {
			table = append(table, known{later, settings, "eng71", -1, "runtime-compiled"})
		}
	}
	var jobs []engine.Job
	var wants []known
	for _, k := range table {
		for _, version := range k.cudnns {
			jobs, wants = append(jobs, job(t, unetLayer+k.settings+" torch=none cudnn="+version)), append(wants, k)
		}
	}
	for i, r := range planAll(t, b, jobs) {
		want := wants[i]
		cores := want.notes == "tensor cores" || want.notes == "runtime-compiled"
		if r.Status != results.OK || r.Evidence != results.Planned || r.Engine() != want.engine || *r.TensorCores != cores ||
			want.workspace >= 0 && *r.WorkspaceBytes != want.workspace || want.notes != "" && !slices.Contains(r.Notes, want.notes) {
			t.Errorf("%v on %v: got %s %s %v %d, want %+v", r.Case, r.Target, r.Status, r.Algorithm, r.Notes, allocation(r, "workspace"), want)
		}
		if marked := strings.Contains(strings.Join(r.Warnings, " "), "compiled at run time"); marked != (want.notes == "runtime-compiled") {
			t.Errorf("%v on %v: warnings %q", r.Case, r.Target, r.Warnings)
		}
	}
}

// These are the figures that people reported from real GPUs. docs/evidence.md lists the sources.
func TestOutOfMemoryReports(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2")
	for _, c := range []struct {
		settings             string
		buffer               int64
		requested, allocated string
	}{
		{unetLayer + "torch=1.13.1 in_channels=64", 118281600000, "110.16 GiB", "6.12 GiB"},
		{unetLayer + "torch=1.13.1 in_channels=63", 116433450000, "108.44 GiB", "6.06 GiB"},
		{unetLayer + "torch=1.13.1 in_channels=64 size=362x370x251", 116187056640, "108.21 GiB", "6.01 GiB"},
		{unetLayer + "torch=2.3.1 in_channels=128 out_channels=128 size=256", 108 << 30, "108.00 GiB", "8.00 GiB"},
	} {
		r := planOne(t, b, c.settings)
		if r.Status != results.OOM || r.Backend != results.BackendNative || r.Evidence != results.Derived || r.Rule.Owner != "pytorch" {
			t.Fatalf("%s: %+v", c.settings, r)
		}
		requested, allocated := units.Bytes(r.Failure.RequestedBytes), units.Bytes(*r.Failure.AllocatedBytes)
		if *r.WorkspaceBytes != c.buffer || requested != c.requested || allocated != c.allocated {
			t.Errorf("%s: buffer %d, requested %s with %s allocated", c.settings, *r.WorkspaceBytes, requested, allocated)
		}
	}
	r := planOne(t, b, unetLayer+"torch=2.3.1 in_channels=128 out_channels=128 size=248")
	if r.Status != results.OK || r.Backend != results.BackendCuDNN {
		t.Errorf("248³ ran in the report, but is %s on %s", r.Status, r.Backend)
	}
}

func TestReportedPeaks(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2", "9.17", "9.20")
	if r := planOne(t, b, unetLayer+"torch=1.13.1"); *r.PeakBytes != 12869551104 || r.Status != results.OK {
		t.Errorf("62 channels: peak %d, %s", *r.PeakBytes, r.Status)
	}
	for _, target := range []string{"", "cudnn=9.17", "cudnn=9.20"} {
		r := planOne(t, b, unetLayer+"torch=1.13.1 in_channels=64 size=361x370x251 "+target)
		if *r.WorkspaceBytes != 6437116048 || *r.PeakBytes != 12874233344 || *r.ReservedBytes != 12880707584 {
			t.Errorf("depth 361 %s: workspace %d, peak %d, reserved %d", target, *r.WorkspaceBytes, *r.PeakBytes, *r.ReservedBytes)
		}
	}

	// These two had a second output alive, and a history, worth up to 1 MiB for each of four large tensors.
	const video = "torch=2.9.1 dtype=bf16 in_channels=96 out_channels=96 size=6x626x626 kernel=3 "
	for _, c := range []struct {
		cudnn     string
		workspace int64
		gib       float64
	}{{"9.10.2", 8074100736, 8.5054}, {"9.17", 750979600, 1.6773}} {
		r := planOne(t, b, video+"cudnn="+c.cudnn)
		gap := float64(*r.PeakBytes+allocation(r, "output")) - c.gib*units.GiB
		if *r.WorkspaceBytes != c.workspace || max(gap, -gap) > 4*units.MiB {
			t.Errorf("cuDNN %s: workspace %d, and the peak is %.0f bytes off", c.cudnn, *r.WorkspaceBytes, gap)
		}
		if native := c.cudnn == "9.10.2"; native != (allocation(r, "cuBLAS workspace") == 8519680) {
			t.Errorf("cuDNN %s: allocations %+v", c.cudnn, r.Allocations)
		}
	}
}

func TestReportsWithNoCliff(t *testing.T) {
	b := planning(t, engine.Options{}, "9.10.2", "9.20")
	for version, workspace := range map[string]int64{"9.10.2": 1476224, "9.20": 2023388688} {
		r := planOne(t, b, "torch=2.10 batch=8 in_channels=1 out_channels=256 size=500x500 kernel=5 cudnn="+version)
		if allocation(r, "output") != 2015363072 || *r.WorkspaceBytes != workspace || r.Rule != nil {
			t.Errorf("cuDNN %s: output %d, workspace %d, rule %v", version, allocation(r, "output"), *r.WorkspaceBytes, r.Rule)
		}
	}
	r := planOne(t, b, "torch=2.10 in_channels=3 out_channels=64 size=224x224 kernel=3 padding=1")
	got := [...]int64{allocation(r, "input"), allocation(r, "weight") + allocation(r, "bias"), allocation(r, "output")}
	if got != [...]int64{602112, 7168, 12845056} {
		t.Errorf("input, parameters and output: %v", got)
	}
}

func randomCase(r *rand.Rand) conv.Case {
	one := func(values ...int64) int64 { return values[r.IntN(len(values))] }
	for {
		c := conv.Default()
		c.Dims = int(one(1, 2, 2, 3, 3))
		shape := func(values ...int64) conv.Shape {
			return conv.Shape{one(values...), one(values...), one(values...)}[:c.Dims]
		}
		c.Batch, c.Groups = one(1, 1, 2, 8, 32), one(1, 1, 1, 2, 32)
		c.InChannels, c.OutChannels = c.Groups*one(1, 1, 3, 8, 16, 31, 64), c.Groups*one(1, 1, 2, 16, 33, 64)
		c.Size, c.Kernel = shape(1, 7, 16, 28, 56, 100), shape(1, 2, 3, 3, 3, 5)
		c.Stride, c.Padding, c.Dilation = shape(1, 1, 2), shape(0, 1, 2), shape(1, 1, 1, 2)
		c.DType = []conv.DType{conv.FP16, conv.BF16, conv.FP32, conv.FP64}[r.IntN(4)]
		c.Layout = []conv.Layout{conv.Contiguous, conv.ChannelsLast}[r.IntN(2)]
		c.Pass = []conv.Pass{conv.Forward, conv.DataGrad, conv.WeightGrad}[r.IntN(3)]
		c.TF32, c.Deterministic = r.IntN(3) > 0, r.IntN(5) == 0
		if c = c.Normalize(); c.Validate() == nil && c.TensorBytes() < 2*units.GiB {
			return c
		}
	}
}

// The loop has no GPU either, so it asks 9.12 for what 9.10.2 should give once its lost plans are back.
func TestAgreesWithABareCLoop(t *testing.T) {
	for seed, c := range []struct{ device, cudnn, loop string }{
		{"a100-80gb", "9.10.2", "9.12"}, {"h100-80gb", "9.10.2", "9.12"}, {"h100-80gb", "9.20", "9.20"},
	} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var cases []conv.Case
		var jobs []engine.Job
		for len(cases) < 1000 {
			if next := randomCase(random); c.cudnn == c.loop || !dilatesOneTap(next) {
				cases = append(cases, next)
				jobs = append(jobs, engine.Job{Case: next, Spec: engine.Spec{Device: c.device, Torch: "none", CuDNN: c.cudnn}})
			}
		}
		want := firstplan.Build(t, c.loop, c.device).Run(t, "print", cases)
		for i, r := range planAll(t, planning(t, engine.Options{}, c.cudnn), jobs) {
			got := "none"
			if r.WorkspaceBytes != nil {
				got = fmt.Sprint(r.Algorithm, " ", *r.WorkspaceBytes)
			}
			if got != want[i] {
				t.Errorf("%v on %v: got %s, want %s", r.Case, r.Target, got, want[i])
			}
		}
	}
}

// dilatesOneTap reports whether a kernel is dilated along an axis where its size is 1. cuDNN ignores such a
// dilation from 9.11 on, so there the releases really differ: see TestWhatReallyDiffersBetweenReleasesIsKept.
func dilatesOneTap(c conv.Case) bool {
	for i := range c.Dims {
		if c.Kernel[i] == 1 && c.Dilation[i] > 1 {
			return true
		}
	}
	return false
}
