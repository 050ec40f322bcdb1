package model_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/trace"
)

// One PyTorch traces for all targets: the back end goes by the target's release, and not the tracing one's.
func TestAttentionTakesTheBackEndOfARehearsal(t *testing.T) {
	recorded, err := os.ReadFile("testdata/cuda/attention.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range []string{"2.10:h100", "2.10:a100", "2.16:h100", "2.16:b200", "2.16:rtx-4090", "2.16:t4"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			release, device, _ := strings.Cut(target, ":")
			f := open(t, "2.10", engine.Spec{Device: device, Torch: release, CuDNN: "none"}, "testdata/cuda/attention.py")
			f.run(trace.Request{Steps: 1000})
			got, want := rows(f.output(), "attention"), rows(string(recorded), target)
			if len(got) != len(want) || len(want) == 0 {
				t.Fatalf("%d cases were traced, and %d recorded", len(got), len(want))
			}
			for i := range want {
				if got[i][1] != want[i][1] || want[i][1] == "cudnn" && !isClose(got[i], want[i], device) {
					t.Errorf("the back end, and the bytes forward and with backward:\n got %v\nwant %v", got[i], want[i])
				}
			}
		})
	}
}

// isClose compares the bytes of cuDNN's attention to 64 KiB. In backward that holds only on the H100: the kernels
// of other cards have other scratch.
func isClose(got, want []string, device string) bool {
	agree := func(column int) bool {
		a, _ := strconv.Atoi(got[column])
		b, _ := strconv.Atoi(want[column])
		return max(a-b, b-a) <= 64<<10
	}
	return agree(2) && (device != "h100" || agree(3))
}
