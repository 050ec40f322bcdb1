package realgpu

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func TestSmallCNNRehearsed(t *testing.T) {
	t.Parallel()
	py, err := python.Find(testenv.Python(t, "cuda-2.10"))
	if err != nil {
		t.Fatal(err)
	}
	card, err := devices.Load("t4")
	if err != nil {
		t.Fatal(err)
	}
	env, err := rehearse.Environment(t.Context(), py, card, 0, "")
	if err != nil {
		t.Fatal(err)
	}
	// The T4 had this cuDNN under PyTorch 2.11. For a batch of 1, 2.10 skips cuBLASLt, and so lacks its workspace.
	rows := slices.DeleteFunc(readRows(t, "small-cnn.csv"), func(r row) bool {
		return r["device"] != card.Name || strings.HasPrefix(r["input"], "1x")
	})
	script := exec.CommandContext(t.Context(), py.Path, "-B", "testdata/small_cnn_rows.py")
	script.Env, script.Stderr = append(os.Environ(), env...), t.Output()
	for _, r := range rows {
		script.Args = append(script.Args, r["input"])
	}
	output, err := script.Output()
	peaks := strings.Fields(string(output))
	if err != nil || len(peaks) != len(rows) {
		t.Fatalf("%d peaks for %d rows: %v", len(peaks), len(rows), err)
	}
	var s score
	for i, r := range rows {
		peak, _ := strconv.ParseInt(peaks[i], 10, 64) // What is no number is a miss.
		s.add(t, r, peak)
	}
	s.log(t, "A small CNN, rehearsed", card.Name)
	if s.exact() < len(s) {
		t.Errorf("%d of %d rows are exact", s.exact(), len(s))
	}
}
