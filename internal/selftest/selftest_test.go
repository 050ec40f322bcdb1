package selftest

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/gputest"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/testkit/torchtest"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/results"
)

// A rig is a fake machine that passes for an A100.
type rig struct {
	*gputest.Machine
	cudnn string
}

func newRig(t *testing.T) rig {
	m := gputest.Use(t)
	r := rig{m, m.CuDNN(t, "9.10.2")}
	t.Setenv("CONVCLIFF_CACHE", testenv.Cache()) // Planning gets the lost plans from its cuDNN 9.12.
	return r
}

// options resets the machine, and gives it the settings, such as "fault.24=wrong ms=3".
func (r rig) options(t *testing.T, python, settings string) Options {
	r.Reset(t)
	r.Set(t, "name.0", "NVIDIA A100-SXM4-80GB")
	for setting := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(setting, "=")
		r.Set(t, key, value)
	}
	return Options{
		Engine: engine.Options{Python: python, Jobs: 1}, Target: engine.Spec{CuDNN: r.cudnn}, Full: true,
		Limit: 10 * time.Hour, Ended: func(*Report, *Check) error { return nil },
	}
}

// only returns the named parts, each with at most so many of its layers.
func only(most int, names ...string) (chosen []part) {
	for _, name := range names {
		p := parts[slices.IndexFunc(parts, func(p part) bool { return p.name == name })]
		if all := p.layers; all != nil {
			p.layers = func(ctx context.Context) []conv.Case { cases := all(ctx); return cases[:min(most, len(cases))] }
		}
		chosen = append(chosen, p)
	}
	return chosen
}

func mustRun(t *testing.T, o Options, chosen []part) *Report {
	t.Helper()
	report, err := run(t.Context(), o, chosen)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func expect(t *testing.T, c Check, outcome Outcome, pattern string) {
	t.Helper()
	text := c.Summary + "\n" + strings.Join(c.Findings, "\n")
	if c.Outcome != outcome || !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("%s is %s, want %s and /%s/:\n%.1500s", c.Name, c.Outcome, outcome, pattern, text)
	}
}

// PyTorch's part is its real CUDA build, over the rehearsal's stand-in. No kernel runs there, so it has no
// kernels' names and no results; and each of its spans is a millisecond longer than the last.
func TestTheWholeFullRun(t *testing.T) {
	r := newRig(t)
	o := r.options(t, torchtest.OnA100(t), "")
	o.Ended = func(_ *Report, c *Check) error {
		t.Log(c.Document().Text(0))
		if c.Name == "predicted against PyTorch's peaks" { // The timers come next, so set the two clocks alike.
			last := c.Records[len(c.Records)-1]
			spans := 1.0
			if last.Case.Pass == conv.Train {
				spans = 2 // forward and backward
			}
			r.Set(t, "ms", last.Time.MedianMS/spans)
		}
		return nil
	}
	report := mustRun(t, o, parts)
	wanted := []struct {
		outcome Outcome
		pattern string
	}{
		{Passed, "cuDNN 9.10.2"},
		{Passed, "figures are those of the row a100-80gb; the CUDA context takes 400.00 MiB"},
		{Passed, "^54 of 54"},
		{Passed, "^400 of 400"},
		{Passed, `whole rankings are the same; ([5-9]|\d\d) cases rank first`},
		{Passed, "ran as planned"},
		{Passed, "agree to the byte"},
		{Passed, "tried to allocate 108.44 GiB"},
		{Passed, "^60 of 60 .* planned by cuDNN 9.10.2"},
		{Incomplete, "^3 of 6 times agree(\n.*profiler named no kernels){3}$"},
		{Passed, "^3 of 3"},
		{Passed, "^2 of 2 .* [1-9] of them compiled at run time"},
		{Passed, "^54 of 54"},
		{Passed, "the card refused .* the next case is ok"},
		{Passed, "^46 of 46"},
		{Passed, "^6 of 6"},
		{Incomplete, "the plain layer gave only zeros"},
		{Passed, "peaks at"},
		{Passed, "5.99 GiB on an A100"},
		{Passed, "ran a layer"},
		{Passed, "as expected"},
	}
	if len(report.Checks) != len(wanted) || report.Unfinished() > 0 {
		t.Fatalf("there are %d checks, and %d are unfinished", len(report.Checks), report.Unfinished())
	}
	for i, want := range wanted {
		expect(t, report.Checks[i], want.outcome, want.pattern)
	}

	text, _ := json.Marshal(report)
	if strings.Contains(string(text), "GPU-") || strings.Contains(string(text), os.TempDir()) {
		t.Error("the file holds the card's UUID or a path")
	}
	file := filepath.Join(t.TempDir(), "full.json")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	records, warnings, err := results.Load(file)
	if err != nil || len(records) < 300 || len(warnings) > 0 {
		t.Errorf("the file gives %d records, %q, %v", len(records), warnings, err)
	}
	var lines strings.Builder
	for _, sample := range report.Checks[5].Timeline {
		_ = json.NewEncoder(&lines).Encode(sample)
	}
	series, _, err := timeline.Read(strings.NewReader(lines.String()), "timeline")
	if err != nil || series[0].Summary().Peak.UsedBytes < 11<<30 {
		t.Errorf("the timeline has %d series, and lacks the first one's peak: %v", len(series), err)
	}
}
