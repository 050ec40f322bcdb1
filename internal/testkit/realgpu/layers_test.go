package realgpu

import (
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func TestSingleConvolutions(t *testing.T) {
	t.Parallel()
	library := testenv.CuDNN(t, "9.10.2")
	b := engine.New(engine.Options{Python: "none", Jobs: 1})
	defer b.Close()
	var all score
	for _, rows := range groupBy(readRows(t, "convolutions.csv"), "device") {
		var s score
		for _, r := range rows {
			c := conv.Default()
			c.DType, c.Bias = conv.FP16, false
			for _, key := range []string{"batch", "in_channels", "out_channels", "size", "kernel", "stride", "padding", "groups"} {
				if err := c.Set(key, r[key]); err != nil {
					t.Fatal(err)
				}
			}
			target := engine.Spec{Device: r["device"], Torch: "2.6", CuDNN: library, WorkspaceLimit: r["workspace_limit"]}
			record, err := b.Run(t.Context(), c, target)
			if err != nil || record.PeakBytes == nil {
				t.Fatalf("%v: %v %s", r, err, record.Reason)
			}
			s.add(t, r, *record.PeakBytes)
			// Only cuBLASLt's scratch is unknown on this card, which ran the same cuDNN.
			if r["device"] == "rtx-3090" && r["kernel"] != "1" && s[len(s)-1] != 0 {
				t.Errorf("%v: %s peaks at %d", r, record.Algorithm, *record.PeakBytes)
			}
		}
		s.log(t, "Single convolutions", rows[0]["device"])
		all = append(all, s...)
	}
	if float64(all.exact()) < 0.9*float64(len(all)) {
		t.Errorf("%d of %d rows are exact", all.exact(), len(all))
	}
}
