package oracle

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
)

// findings runs testdata/models.py, and returns the peaks that it printed, and then what the report says of them all.
func findings(t *testing.T, python string, spec engine.Spec) (lines []string) {
	t.Helper()
	var log bytes.Buffer
	e := engine.New(engine.Options{Python: python, Log: &log, Jobs: 1})
	defer e.Close()
	subject := trace.Subject{Script: []string{"testdata/models.py"}}
	tracer, err := model.Open(t.Context(), e, spec, subject, "")
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	report, err := tracer.Run(t.Context(), trace.Request{})
	tracer.Close()
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	for line := range strings.Lines(log.String()) {
		if strings.HasPrefix(line, "peak ") {
			lines = append(lines, line)
		}
	}
	if len(lines) != 4 {
		t.Fatalf("the script printed:\n%s", &log)
	}
	lines = append(lines, fmt.Sprintf("peak %d, reserved %d, in %v", report.PeakBytes, report.ReservedBytes, report.PeakAt))
	for _, l := range report.Layers {
		if l.Convolution != nil {
			lines = append(lines, fmt.Sprintf("%s (%s): %v takes %s with %d", l.Module, l.Where, l.Case, l.Algorithm, *l.WorkspaceBytes))
		}
	}
	return lines
}

func TestModelsAgreeWithPyTorch(t *testing.T) {
	t.Parallel()
	eachPyTorch(t, func(t *testing.T, python, card string) {
		rehearsed := findings(t, python, engine.Spec{Device: card, Runner: "torch"})
		if diff := cmp.Diff(rehearsed, findings(t, python, engine.Spec{Device: card})); diff != "" {
			t.Errorf("(-PyTorch +our tracer):\n%s", diff)
		}
	})
}
