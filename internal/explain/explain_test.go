package explain

import (
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

const (
	unet      = "in_channels=64 out_channels=32 size=370x370x250 kernel=3 padding=1 dtype=fp16 "
	unetError = "torch.cuda.OutOfMemoryError: CUDA out of memory. Tried to allocate 110.16 GiB (GPU 0; 79.21 GiB total capacity; " +
		"6.12 GiB already allocated; 72.55 GiB free; 6.12 GiB reserved in total by PyTorch)"
)

func givenOf(settings, message string) *intake.Given {
	given := &intake.Given{Keys: intake.Keys{}}
	for _, setting := range strings.Fields(settings) {
		key, value, _ := strings.Cut(setting, "=")
		given.Keys[key] = []string{value}
	}
	if message != "" {
		given.Error = &message
	}
	return given
}

func requestOf(t testing.TB, e *engine.Engine, settings, message string) intake.Request {
	t.Helper()
	q, err := intake.Resolve(t.Context(), e, givenOf(settings, message))
	if err != nil {
		t.Fatal(err)
	}
	return q
}

func caseOf(t testing.TB, settings string) conv.Case {
	t.Helper()
	q, err := intake.Read(givenOf(settings, ""))
	if err != nil {
		t.Fatal(err)
	}
	return q.Case
}

func newBench(t testing.TB) *engine.Engine {
	testenv.CuDNN(t, "9.10.2")
	testenv.CuDNN(t, "9.20")
	b := engine.New(engine.Options{Python: "none"})
	t.Cleanup(b.Close)
	return b
}

// explained also checks what holds for every explanation.
func explained(t *testing.T, b *engine.Engine, settings, message string) *Explanation {
	t.Helper()
	e, err := Explain(t.Context(), b, requestOf(t, b, "device=a100-80gb "+settings, message))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range e.Remedies {
		if r.Fits != nil && !*r.Fits || *r.PeakBytes > r.Target.CapacityBytes {
			t.Errorf("%q is offered, and does not fit", r.Text)
		}
	}
	return e
}

func texts(remedies []Remedy) (all string) {
	for _, r := range remedies {
		all += r.Text + "\n"
	}
	return all
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == negated {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func TestTheUNetLayerWithItsError(t *testing.T) {
	e := explained(t, newBench(t), unet+"torch=1.13", unetError)
	if m := e.Match; m == nil || m.Name != "column buffer" || *m.Bytes != 118281600000 || m.Arithmetic != "64 × 27 × 34225000 × 2 B" {
		t.Fatalf("the match is %+v", m)
	}
	wantIn(t, e.Cause, "PyTorch's 32-bit limit, not a cuDNN workspace")
	wantIn(t, e.Message.Text, "6.12 GiB already allocated agrees")
	if e.Owner != PyTorch || e.Target.CapacityBytes != 85051089879 || e.Message.HeldBytes != 0 {
		t.Errorf("owner %q, capacity %d, held %d", e.Owner, e.Target.CapacityBytes, e.Message.HeldBytes)
	}
	if r := e.Remedies[0]; r.ChangesOutput || !r.record.HasTensorCores() || !*r.Fits || r.Target.Torch != "1.13.1" || r.Code == "" {
		t.Errorf("the best remedy is %+v", r)
	}
	wantIn(t, texts(e.Remedies), "4 overlapping slabs", "convcliff.guard(), which runs it in 10 slabs", "input channels into 2 parts", "Use PyTorch 2.7.0", "!channels-last", "!bf16")
	if c := e.Cliffs[0]; c.Below.From != "62" || c.Below.To != "63" || c.Above != nil {
		t.Errorf("the cliffs are %+v", c)
	}
	var affected []string
	for _, run := range e.Releases {
		if run.Affected {
			affected = append(affected, run.Span())
		}
	}
	if want := []string{"1.13.0 to 2.6.0", "2.9.0 to 2.9.1"}; !slices.Equal(affected, want) {
		t.Errorf("%v are affected, want %v", affected, want)
	}
}

// The target is under 2 s, workers included.
func BenchmarkTheUNetLayerWithItsError(b *testing.B) {
	for b.Loop() {
		fresh := newBench(b)
		if _, err := Explain(b.Context(), fresh, requestOf(b, fresh, unet+"torch=1.13", unetError)); err != nil {
			b.Fatal(err)
		}
		fresh.Close()
	}
}

func TestMatching(t *testing.T) {
	b := engine.New(engine.Options{Python: "none"})
	defer b.Close()
	const small = "in_channels=32 out_channels=32 size=370x370x250 kernel=3 padding=1 dtype=fp16 "
	for _, c := range []struct {
		name, settings, message, match string
		want                           []string
	}{
		{"attention", unet, "Tried to allocate 256.00 GiB", "", []string{"No allocation", "does not tell whether", "cannot account", "!something else"}},
		{"attention under 1.13", unet + "torch=1.13", "Tried to allocate 256.00 GiB", "", []string{"No allocation"}},
		{"no release given", unet, unetError, "column buffer", []string{"matches under PyTorch 1.13.0 to 2.6.0 and 2.9.0 to 2.9.1; 2.0.1 is assumed"}},
		{"a newer wording", unet, "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 110.16 GiB.", "column buffer", []string{"2.9.1 is assumed"}},
		{"the wrong release", unet + "torch=2.8", unetError, "", []string{"One does under PyTorch 1.13.0"}},
		{"the wrong type", unet + "dtype=fp32", unetError, "", []string{"With --dtype fp16, the column buffer would"}},
		{"95024", unet + "size=362x370x251 torch=1.13", "Tried to allocate 108.21 GiB (GPU 0; 6.01 GiB already allocated", "column buffer", []string{"agrees"}},
		{"136479", unet + "in_channels=128 out_channels=128 size=256 torch=2.3", "Tried to allocate 108.00 GiB. GPU", "column buffer", nil},
		{"the second of two", unet + "torch=1.13", "Tried to allocate 3.00 GiB\n" + unetError, "column buffer", nil},
		{"rounded up", "in_channels=1 out_channels=1 size=231543931 dims=1 kernel=1", "Tried to allocate 884.00 MiB", "output", nil},
		{"not rounded", "in_channels=1 out_channels=1 size=231543931 dims=1 kernel=1", "would exceed allowed memory Requested : 883.27 MiB", "output", nil},
		{"any small buffer", small, "Tried to allocate 2.00 MiB", "bias", []string{"says little", "fits by itself"}},
		{"no size", small, "CUDA error: out of memory", "", []string{"names no size"}},
		{"in pieces", small, "Tried to allocate 2.04 GiB (GPU 0; 79.21 GiB total capacity; 72.00 GiB already allocated; 1.00 GiB free; 77.60 GiB reserved in total",
			"output", []string{"about 75.63 GiB in use besides", "cache is fragmented"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := explained(t, b, c.settings+" cudnn=none", c.message)
			if (e.Match == nil) != (c.match == "") || e.Match != nil && e.Match.Name != c.match {
				t.Errorf("the match is %+v, want %q", e.Match, c.match)
			}
			wantIn(t, e.Message.Text+e.Cause, c.want...)
		})
	}
}

func TestCausesAndRemedies(t *testing.T) {
	b := newBench(t)
	const cube = "in_channels=32 out_channels=32 size=128 kernel=3 padding=1 dtype=fp16 cudnn=9.20 torch=2.10 "
	for _, c := range []struct {
		settings string
		trouble  Trouble
		owner    results.Text
		remedies []string
	}{
		{"in_channels=96 out_channels=96 size=6x626x626 kernel=3 dtype=bf16 torch=2.9.1", Native, PyTorch,
			[]string{"Use channels-last", "Use fp32", "Use cuDNN 9.", "Use PyTorch 2.10.0", "slabs", "!fp16"}},
		{"in_channels=96 out_channels=96 size=6x626x626 kernel=3 dtype=bf16 torch=2.9.0", Native, PyTorch, []string{"!Use cuDNN"}},
		{unet + "in_channels=63 torch=2.10 cudnn=9.20", NoTensorCores, CuDNN, []string{"Widen the layer to 64", "Narrow the layer to 56", "!channels-last"}},
		{unet + "padding_mode=reflect torch=2.10 cudnn=9.20", Refused, PyTorch, []string{"Pad with zeros", "slabs"}},
		{cube, Workspace, CuDNN, []string{"Use channels-last", "!batch", "!bf16"}},
		{cube + "batch=8 memory=4GiB", LaterPlan, PyTorch, []string{"Use channels-last", "Use a batch of 6"}},
		{cube + "batch=32 memory=4GiB", TooLarge, "", []string{"Use a batch of 6", "!channels-last", "!slabs"}},
		{cube + "layout=channels_last", NoTrouble, "", []string{"!\n"}},
		{"in_channels=3 out_channels=64 size=224x224 kernel=3 padding=1 cudnn=9.20", NoTrouble, "", []string{"!\n"}},
	} {
		t.Run(c.settings, func(t *testing.T) {
			e := explained(t, b, c.settings, "")
			if e.Trouble != c.trouble || e.Owner != c.owner {
				t.Errorf("got %+v, want %s of %q", e.Diagnosis, c.trouble, c.owner)
			}
			wantIn(t, texts(e.Remedies), c.remedies...)
		})
	}
}

func TestRemediesFitBesideWhatElseIsHeld(t *testing.T) {
	crowded := strings.NewReplacer("6.12 GiB", "76.62 GiB", "72.55", "2.05").Replace(unetError)
	e := explained(t, newBench(t), unet+"torch=1.13", crowded)
	if r := e.Remedies[0]; *r.PeakBytes+e.Message.HeldBytes > e.Target.CapacityBytes || r.Kind != "slabs" || !r.record.HasTensorCores() {
		t.Errorf("beside %d bytes, the best remedy is %+v", e.Message.HeldBytes, r)
	}
	wantIn(t, texts(e.Remedies), "!4 overlapping slabs")
}

func TestCliffsOnBothSides(t *testing.T) {
	e := explained(t, newBench(t), unet+"in_channels=63 torch=2.10 cudnn=9.20", "")
	if c := e.Cliffs[0]; c.Below.From != "62" || c.Above.To != "64" || !slices.Contains(c.Above.Kinds, results.KindTensorCores) {
		t.Errorf("got %+v", c)
	}
	if c := e.Cliffs[3]; c.Axis != "size.0" || c.Below.From != "368" || c.Below.To != "369" {
		t.Errorf("got %+v", c)
	}
}

func TestRemediesComeBestFirst(t *testing.T) {
	b := newBench(t)
	for settings, want := range map[string]string{
		// The lowest peak comes last: it needs another PyTorch, and loses tensor cores.
		unet + "torch=1.13": "slabs 9.24 GiB; channel_parts 12.24 GiB; guard 7.39 GiB; torch 12.24 GiB; torch 6.12 GiB",
		"in_channels=32 out_channels=32 size=128 kernel=3 padding=1 torch=2.10 padding_mode=reflect batch=4 memory=3GiB": "batch 2.05 GiB; " +
			"slabs 2.42 GiB; dtype 1.52 GiB, other output; dtype 1.52 GiB, other output; padding 2.00 GiB, other output",
	} {
		var got []string
		for _, r := range explained(t, b, settings, "").Remedies {
			got = append(got, r.Kind+" "+units.Bytes(*r.PeakBytes)+phrase.Either(r.ChangesOutput, ", other output", ""))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q", settings, strings.Join(got, "; "))
		}
	}
}
