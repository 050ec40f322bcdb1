package results_test

import (
	"math"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

func TestGate(t *testing.T) {
	substituted := func(r *results.Record) { r.Target.CuDNN = "9.24.0" }
	unknownRelease := func(r *results.Record) {
		r.Warnings, r.WarningCodes = []string{"PyTorch 9.0.0 is newer than the rules"}, []string{warning.RulesAssumed}
	}
	withoutCodes := func(r *results.Record) { r.Warnings = []string{"any words"} }
	crashed, invalid := withOutcome(results.Crashed), withOutcome(results.Invalid)
	for name, c := range map[string]struct {
		before, after       tweak
		on                  string
		failures, unchecked string
	}{
		"exactly at the limit":       {unchanged, scratchKiB(110 << 10), "", "", ""},
		"just past it":               {unchanged, scratchKiB(110<<10 + 1), "", "workspace", ""},
		"growth from 0":              {scratchKiB(0), scratchKiB(2 << 10), "", "workspace", ""},
		"narrowed":                   {unchanged, scratchKiB(115 << 10), "peak_bytes status", "", ""},
		"an improvement":             {coresLost, scratchKiB(0), "", "", ""},
		"tensor cores":               {unchanged, coresLost, "", "tensor_cores", ""},
		"cuDNN":                      {unchanged, offCuDNN, "", "backend", ""},
		"ok":                         {unchanged, withOutcome(results.Unsupported), "", "status", ""},
		"time":                       {lasting(10, 0.01), lasting(12, 0.01), "", "time", ""},
		"a noisy time":               {lasting(10, 0.9), lasting(12, 0.9), "", "", "too noisy"},
		"a time on one side":         {lasting(10, 0.01), unchanged, "", "", "not measured"},
		"a time that was asked for":  {unchanged, unchanged, "time", "", "not measured"},
		"a substitute":               {unchanged, substituted, "", "", "cuDNN 9.10.2 stood in for 9.24.0 (1 case)"},
		"an old substitute":          {substituted, unchanged, "peak", "", "stood in"},
		"a substitute, to no effect": {unchanged, substituted, "backend", "", ""},
		"an unknown workspace":       {unplanned, unplanned, "", "", "a workspace is unknown (1 case)"},
		"an unknown fit":             {unplanned, unplanned, "status", "", "a workspace is unknown"},
		"an unknown release":         {unchanged, unknownRelease, "backend", "", "newer than"},
		"warnings without codes":     {unchanged, withoutCodes, "backend", "", "plan it again"},
		"crashes on both sides":      {crashed, crashed, "", "", "crashed"},
		"no valid case":              {invalid, invalid, "", "", "valid convolution"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, allow := range []bool{false, true} {
				v, err := comparePair(t, c.before, c.after).Check(results.Gate{Over: 0.1, On: strings.Fields(c.on), AllowUnknown: allow})
				unchecked := strings.Join(v.Unchecked, "; ")
				if err != nil || changedMetrics(v.Failures) != c.failures || !strings.Contains(unchecked, c.unchecked) || c.unchecked == "" && unchecked != "" {
					t.Errorf("got failures %q, unchecked %q, error %v", changedMetrics(v.Failures), unchecked, err)
				}
				if want := c.failures == "" && (allow || c.unchecked == ""); v.Passed != want {
					t.Errorf("with AllowUnknown %v, Passed is %v", allow, v.Passed)
				}
			}
		})
	}
}

func TestGateMissesNoCase(t *testing.T) {
	one, two := []results.Record{compared(8)}, []results.Record{compared(8), compared(9)}
	for _, c := range []*results.Comparison{compareLists(t, one, two), compareLists(t, two, one)} {
		if v, err := c.Check(results.Gate{}); err != nil || v.Passed || !strings.Contains(v.Unchecked[0], "missing") {
			t.Errorf("got %+v, %v", v, err)
		}
	}
}

func TestGateRefusesBadSettings(t *testing.T) {
	for _, g := range []results.Gate{{Over: -1}, {Over: math.NaN()}, {On: []string{"peek"}}} {
		if !usererr.IsBad(g.Validate()) {
			t.Errorf("%+v is accepted", g)
		}
	}
}
