package selftest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

func (t *trial) planUNet() {
	const workspace = 6434407152 // from every cuDNN from 9.10.2 to 9.20
	spec := engine.Spec{Device: devices.Default, Torch: targets.None, CuDNN: t.Target.CuDNN}
	if _, err := t.planning.Open(t.ctx, spec); usererr.IsBad(err) {
		t.skip("%v", err)
		return
	}
	switch r := t.plan(unet(62, conv.Forward), spec); {
	case r.Evidence == results.Derived:
		t.skip("%s", cmp.Or(append(r.Warnings, "there is no cuDNN")...))
	case r.Status != results.OK:
		endOn(fmt.Errorf("the U-Net layer is %s: %s", r.Status, r.Reason))
	default:
		t.note("cuDNN %s gives the U-Net layer %s on an A100", r.Env.CuDNNLoaded, units.Bytes(*r.WorkspaceBytes))
		t.tally(*r.WorkspaceBytes == workspace, Differs, "known releases give it %s", units.Bytes(workspace))
	}
}

func (t *trial) runOnCPU() {
	layer := small(4, 6, 5)
	r := t.measure(layer, engine.Spec{Device: targets.CPU, Runner: "torch"})
	t.tally(r.Status == results.OK && r.Time != nil && *r.PeakBytes >= layer.TensorBytes(),
		Failed, "%s: %s %v", r.Status, r.Reason, r.Warnings)
	if t.Outcome == Failed {
		t.note("PyTorch %s did not measure a small layer", t.python.Torch)
	} else {
		t.note("PyTorch %s ran a layer, and gave its peak and its time", t.python.Torch)
	}
}

// ownKeys are the keys of a description that differ between cards of one model, or that change no plan.
var ownKeys = []string{"deviceName", "driverVer", "pciDeviceId", "cudaDeviceId", "memoryBusWidth"}

// compareCard holds the built-in row to the card's own description, and to the size of its CUDA context.
func (t *trial) compareCard() {
	about := t.live.About()
	if about.ContextBytes > 0 {
		t.figure("context_bytes", float64(about.ContextBytes))
	}
	row, isBuiltIn := devices.BuiltIn(t.live.Device)
	if !isBuiltIn {
		t.skip("the %s has no built-in row; the file has its description", t.live.Env.GPU)
		return
	}

	var ours, theirs map[string]any
	err := cmp.Or(json.Unmarshal(row.CuDNNJSON(), &ours), json.Unmarshal([]byte(t.report.Device), &theirs))
	if err != nil {
		endOn(fmt.Errorf("read the card's description: %w", err))
	}
	for _, key := range slices.Sorted(maps.Keys(theirs)) {
		want, got := spellValue(ours[key]), spellValue(theirs[key])
		switch {
		case ours[key] == nil || slices.Contains(ownKeys, key):
		case key == "totalGlobalMem": // Drivers keep back different amounts.
			near := math.Abs(float64(t.live.Profile.TotalBytes)/float64(row.TotalBytes)-1) <= 0.01
			t.tally(near, Differs, "%s: the row has %s, and the card %s", key, want, got)
		default:
			t.tally(want == got, Differs, "%s: the row has %s, and the card %s", key, want, got)
		}
	}
	t.note("%d of %d figures are those of the row %s", t.Agreed, t.Cases, row.Name)
	if about.ContextBytes <= 0 {
		t.worsen(Incomplete)
		t.note("NVML did not show the size of the CUDA context")
		return
	}
	t.note("the CUDA context takes %s with cuDNN alone, and the row allows %s",
		units.Bytes(about.ContextBytes), units.Bytes(row.ContextBytes))
	t.tally(about.ContextBytes <= row.ContextBytes, Differs, "the context is larger than the row allows")
}

// spellValue writes a JSON value, with a switch as 0 or 1, since descriptions have it both ways.
func spellValue(value any) string {
	text, _ := json.Marshal(value) // It was decoded from JSON.
	return cmp.Or(map[string]string{"true": "1", "false": "0"}[string(text)], string(text))
}
