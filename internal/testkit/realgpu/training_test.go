package realgpu

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
)

// train traces some rows of training-3d.csv in one process, and returns the run and what it printed.
func train(t *testing.T, device string, numbers ...int) (*model.Run, string) {
	t.Helper()
	var log bytes.Buffer
	b := engine.New(engine.Options{Python: testenv.Python(t, "2.10"), Log: &log, Jobs: 1})
	defer b.Close()
	subject, err := trace.ParseScript(strings.Fields("testdata/unet3d.py " + strings.Trim(fmt.Sprint(numbers), "[]")))
	if err != nil {
		t.Fatal(err)
	}
	target := engine.Spec{Device: device, Torch: "2.9.0", CuDNN: testenv.CuDNN(t, "9.10.2")}
	tracer, err := model.Open(t.Context(), b, target, subject, "")
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	run, err := tracer.Run(t.Context(), trace.Request{Steps: len(numbers) + 1})
	tracer.Close()
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	return run, log.String()
}

func TestTrainingIn3D(t *testing.T) {
	t.Parallel()
	rows := readRows(t, "training-3d.csv")
	for device, numbers := range map[string][]int{"a100-80gb": {0, 1, 3, 4, 6, 8}, "h100-80gb": {10, 11, 12, 14, 16, 23}} {
		t.Run(device, func(t *testing.T) {
			t.Parallel()
			_, output := train(t, device, numbers...)
			for _, n := range numbers {
				var peak float64
				_, rest, _ := strings.Cut(output, fmt.Sprintf("peak %d ", n))
				_, err := fmt.Sscan(rest, &peak)
				measured, _ := strconv.ParseFloat(rows[n]["peak_gib"], 64)
				t.Logf("row %d: %.2f GiB, measured %.1f", n, peak/units.GiB, measured)
				if err != nil || rows[n]["device"] != device || math.Abs(peak/units.GiB-measured) > 0.1 {
					t.Errorf("%.2f GiB, %v: %v", peak/units.GiB, err, rows[n])
				}
			}
		})
	}
}

// Its tensors leave GiBs to spare, but not the segments that they are in.
func TestARunThatFailedOnAnA100IsNoPlainFit(t *testing.T) {
	t.Parallel()
	const number = 2
	if r := readRows(t, "training-3d.csv")[number]; r["out_of_memory"] != "1" {
		t.Fatalf("this row did not fail: %v", r)
	}
	run, _ := train(t, "a100-80gb", number)
	t.Log(run.Verdict())
	if !run.Close && run.OOM == nil {
		t.Error(run.Verdict())
	}
}
