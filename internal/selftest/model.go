package selftest

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/units"
)

//go:embed unet.py
var unetSource []byte

// compareModel trains a small 3D U-Net for two steps: traced, and then really.
func (t *trial) compareModel() {
	folder := must(os.MkdirTemp("", "convcliff-"))
	defer os.RemoveAll(folder) //nolint:errcheck // What is left is in the system's temporary folder.
	source := filepath.Join(folder, "unet.py")
	endOn(os.WriteFile(source, unetSource, 0o600))
	t.measuring.FreeDevices()
	traced := t.trainModel(source, "traced", t.underRules())
	if traced > t.live.CapacityBytes/2 {
		t.skip("the model is too large for this card")
		return
	}
	measured := t.trainModel(source, "measured", t.inPyTorch())
	t.note("a 3D U-Net in training peaks at %s, and its trace at %s", units.Bytes(measured), units.Bytes(traced))
	t.tally(traced == measured, Differs, "the trace is off by %+d bytes", traced-measured)
}

// trainModel returns the run's peak, and keeps its figures under a label.
func (t *trial) trainModel(source, label string, spec engine.Spec) (peak int64) {
	// With no target named, a real run makes one later than its trace does, and the two leave other gaps.
	input, _ := trace.ParseTensor("2x1x96x96x96") // Both are valid.
	target, _ := trace.ParseTensor("2x2x96x96x96")
	subject := trace.Subject{Model: &trace.Name{Source: source, Expression: "UNet"}}
	runner := must(model.Open(t.ctx, t.planning, spec, subject, ""))
	defer runner.Close()
	run := must(runner.Run(t.ctx,
		trace.Request{Inputs: []trace.Tensor{input}, Target: &target, Train: true, Optimizer: "adam", Quiet: true}))
	if run.Error != "" {
		endOn(fmt.Errorf("the model ran out of memory: %s", run.Error))
	}
	t.figure(label+"_peak_bytes", float64(run.PeakBytes))
	t.figure(label+"_reserved_bytes", float64(run.ReservedBytes))
	return run.PeakBytes
}
