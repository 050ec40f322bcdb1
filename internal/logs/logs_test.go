package logs

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/usererr"
)

// spell gives a line for each convolution and note, or the error.
func spell(log *Log, err error) []string {
	if err != nil {
		return strings.Split(err.Error(), "\n")
	}
	var lines []string
	for _, c := range log.Convolutions {
		line := fmt.Sprintf("%v: %s %d", c.Case, c.Stage, c.Count)
		if c.Plan != "" {
			line += " " + c.Plan
		}
		if c.HasSeveralPlans {
			line += " of several"
		}
		if c.Failure != "" {
			line += " " + c.Failure
		}
		if c.WorkspaceBytes != nil {
			line += fmt.Sprint(" in ", *c.WorkspaceBytes)
		}
		lines = append(lines, strings.Join(append([]string{line}, c.Differences...), "; "))
	}
	return append(lines, log.Notes()...)
}

// expect reads text, compares what spell makes of it, and returns the log.
func expect(t *testing.T, text string, want ...string) *Log {
	t.Helper()
	log, err := Read(strings.NewReader(text), "f")
	if err != nil && !usererr.IsBad(err) {
		t.Errorf("the error is not bad input: %v", err)
	}
	if diff := cmp.Diff(want, spell(log, err)); diff != "" {
		t.Errorf("-want +got:\n%s\ngot:\n%s", diff, strings.Join(spell(log, err), "\n"))
	}
	return log
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestOtherTextIsNoLog(t *testing.T) {
	for _, text := range []string{"", "Conv3d(64, 32, 3)", "x = f32[1,2,3]{2,1,0} add(a, b)", `{"cases": []}`,
		"RuntimeError: cuDNN error: CUDNN_STATUS_NOT_SUPPORTED"} {
		if _, err := Read(strings.NewReader(text), "f"); !errors.Is(err, ErrNotALog) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestLongLinesArePassedOver(t *testing.T) {
	for _, length := range []int{input.MaxLine - 1, input.MaxLine, 3 * input.MaxLine} {
		log := expect(t, strings.Repeat("#", length)+"\r\n"+alarm, alarmCase+" tried 1 eng28{k2=3,k3=0}",
			"passed over 1 line longer than the limit of 1.00 MiB")
		if log.Convolutions[0].Line != 2 {
			t.Errorf("after %d bytes it is at line %d", length, log.Convolutions[0].Line)
		}
	}
}
