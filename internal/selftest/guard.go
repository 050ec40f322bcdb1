package selftest

import (
	"encoding/json"
	"fmt"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/python"
	pythonsource "github.com/convcliff/convcliff/python"
	"github.com/convcliff/convcliff/results"
)

// A guardReply is what run_guard.py found of one layer.
type guardReply struct {
	Error string `json:"error"`
	// Split is whether the guard really computed the layer in slabs.
	Split bool `json:"split"`
	// Blank is set if the plain layer gave nothing but zeros, so that any guard would agree with it.
	Blank bool `json:"blank"`
	// Difference is the largest in the output or a gradient, over that tensor's largest value. It is nil if not finite.
	Difference *float64 `json:"difference"`
	PlainMS    float64  `json:"plain_ms"`
	GuardedMS  float64  `json:"guarded_ms"`
}

// guardTolerance allows for rounding each slab's share of a gradient to fp16.
const guardTolerance = 0.02

func (t *trial) compareGuard() {
	cases := t.bearablePlain()
	ordinals, _ := targets.Ordinals(t.Target.Device) // The device has been opened.
	t.measuring.FreeDevices()
	t.runGuard(fmt.Sprint("cuda:", append(ordinals, 0)[0]), cases)
}

// bearablePlain returns the cases whose plain layer runs in this PyTorch, and not on cuDNN's last resort.
func (t *trial) bearablePlain() (cases []conv.Case) {
	for _, layer := range t.cases {
		r := t.plan(layer, t.underRules())
		if r.Status == results.OK && r.Engine() != "eng0" {
			cases = append(cases, layer)
		} else {
			t.note("%s is left out, since the plain layer would fail or take minutes", layer.Layer())
		}
	}
	return cases
}

func (t *trial) runGuard(device string, cases []conv.Case) {
	p := must(python.Start(t.python.Path,
		python.Program{Files: pythonsource.Files, Main: "convcliff_worker/run_guard.py"}))
	defer p.Close()
	for _, layer := range cases {
		request := map[string]any{
			"device": device, "case": layer, "output_size": layer.OutputSize(), "padding_after": layer.PaddingAfter(),
		}
		if !layer.PastInt32() { // The guard's own limit would leave it whole.
			request["max_elements"] = layer.LargestTensor() / layer.Batch / 2
		}
		p.Send(request)
		var reply guardReply
		if err := json.Unmarshal(must(p.Receive(t.ctx, 0)), &reply); err != nil {
			endOn(fmt.Errorf("read the answer of the guard's test: %w", err))
		}
		t.tallyGuard(layer, reply)
	}
}

func (t *trial) tallyGuard(layer conv.Case, r guardReply) {
	switch {
	case r.Error != "":
		t.tally(false, Failed, "%v: %s", layer, r.Error)
	case !r.Split:
		t.tally(false, Failed, "%v: the guard did not split it", layer)
	case r.Blank:
		t.tally(false, Incomplete, "%v: the plain layer gave only zeros, so there was nothing to compare", layer)
	case r.Difference == nil:
		t.tally(false, Failed, "%v: a result is missing or not finite", layer)
	default:
		t.figure(layer.String()+": difference", *r.Difference)
		t.figure(layer.String()+": plain_ms", r.PlainMS)
		t.figure(layer.String()+": guarded_ms", r.GuardedMS)
		t.note("%s takes %.1f ms plain and %.1f ms guarded", layer.Layer(), r.PlainMS, r.GuardedMS)
		t.tally(*r.Difference <= guardTolerance, Failed, "%v: in slabs a result is off by %.3g of the largest",
			layer, *r.Difference)
	}
}
