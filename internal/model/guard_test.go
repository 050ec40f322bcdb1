package model_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
)

func TestATraceSeesTheGuard(t *testing.T) {
	for _, c := range []struct{ installed, rules, channels, logged string }{
		{"2.10", "1.13", "64", "in 10 slabs along dim 2, since a tensor has 2190400000 elements"},
		// No installed release keeps this layer from cuDNN.
		{"1.13", "2.9.1", "32", "since PyTorch would make a column buffer of 55.08 GiB"},
		{"2.16", "2.10", "64", "in 10 slabs along dim 2"},
	} {
		t.Run(c.rules, func(t *testing.T) {
			target := planned(t, "a100-80gb")
			target.Torch = c.rules
			f := open(t, c.installed, target, "testdata/guarded.py "+c.channels)
			run := f.run(trace.Request{})
			output := f.output()
			forward, _ := strconv.ParseInt(rows(output, "forward")[0][0], 10, 64)
			if forward == 0 || run.PeakBytes > 16*units.GiB || !strings.Contains(output, c.logged) {
				t.Errorf("the peak is %s, and the script printed:\n%s", units.Bytes(run.PeakBytes), output)
			}
		})
	}
}
