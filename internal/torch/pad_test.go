package torch

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// Circular padding is the same code on every device, so a CPU build shows it, even for 1.13.
func TestCircularBackwardIsTheRealOne(t *testing.T) {
	c := newCase(t, "batch=2 in_channels=3 out_channels=1 size=9x10x11 kernel=3x4x2 padding=same padding_mode=circular pass=train")
	for _, release := range []string{"1.13", "2.10"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			text, err := exec.Command(testenv.Python(t, release), "testdata/circular.py").Output()
			if err != nil {
				t.Fatal(err)
			}
			// Both are compared from the first edge's gradient, a slab of 2×3×13×12 floats.
			_, want, _ := strings.Cut(tidy(strings.Fields(string(text))), "+3744")
			_, got, _ := strings.Cut(tidy(events(Run(c, newEnv(t, release), workspaces(0)).Allocations)), "+3744")
			if want == "" || got == "" || !strings.HasPrefix(want, got) {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
		})
	}
}
