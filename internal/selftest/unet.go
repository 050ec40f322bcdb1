package selftest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// bySpeed splits the check's cases by the card's first plan. A gradient without tensor cores is slow.
// Engine 0, which is cuDNN's last resort and may take minutes a call, comes at the very end.
func (t *trial) bySpeed() (quick, slow []conv.Case) {
	var slowest []conv.Case
	for _, layer := range t.cases {
		switch plans := t.firstLivePlan(layer); {
		case len(plans) == 0 || plans[0].Engine == 0:
			slowest = append(slowest, layer)
		case plans[0].TensorCores || layer.Pass == conv.Forward:
			quick = append(quick, layer)
		default:
			slow = append(slow, layer)
		}
	}
	return quick, append(slow, slowest...)
}

// outlasted reports whether a call that is known to be slow passed the timeout, and then leaves the check unfinished.
func (t *trial) outlasted(r *results.Record) bool {
	if !t.patient || r.Status != results.Timeout {
		return false
	}
	t.Unfinished = true
	t.tally(false, Incomplete, "%v: %s; a larger --timeout lets it finish", r.Case, r.Reason)
	return true
}

// tallyAsPlanned runs a layer in cuDNN, and holds its results to the reference and its plan to the planned one.
func (t *trial) tallyAsPlanned(layer conv.Case) {
	r := t.measure(layer, t.bare())
	if t.outlasted(r) {
		return
	}
	planned := r
	if t.lacks(t.ctx, planningForIt) == "" {
		planned = t.plan(layer, t.bare())
	}
	// Some releases of cuDNN crash on, or refuse, a sample past 2³¹ elements. It is no fault of ours if planning said so.
	foreseen := planned != r && planned.Status != results.OK && planned.Status == r.Status
	if foreseen || !t.failsOn(r) {
		t.tally(planText(planned) == planText(r), Differs, "%v: planned %s, ran %s", layer, planText(planned), planText(r))
	}
}

func planText(r *results.Record) string {
	if r.Status != results.OK || r.WorkspaceBytes == nil {
		return string(r.Status)
	}
	return fmt.Sprintf("%s with %d bytes", r.Algorithm, *r.WorkspaceBytes)
}

func (t *trial) runUNetInCuDNN() {
	quick, slow := t.bySpeed()
	t.note("%d slower ones come last", len(slow))
	folder := must(os.MkdirTemp("", "convcliff-"))
	defer os.RemoveAll(folder) //nolint:errcheck // What is left is in the system's temporary folder.
	t.Timeline, t.how.Timeline = t.earlier.Timeline, filepath.Join(folder, "memory.jsonl")
	for _, layer := range quick {
		t.tallyAsPlanned(layer)
		t.keepTimeline()
	}
	if len(t.Timeline) == 0 {
		t.worsen(Incomplete)
		t.note("NVML gave no memory timeline")
	}
	for _, r := range t.Records {
		if r.Status == results.OK && r.DevicePeakBytes != nil {
			t.checkDevicePeak(&r)
		}
	}
}

// keepTimeline moves what the engine has written of the timeline into the check, without the card's UUID.
func (t *trial) keepTimeline() {
	if _, err := os.Stat(t.how.Timeline); errors.Is(err, fs.ErrNotExist) {
		return
	}
	all, _, err := timeline.Load(t.how.Timeline)
	for _, series := range all {
		series.UUID = ""
		for _, point := range series.Points {
			t.Timeline = append(t.Timeline, Sample{timeline.Format, timeline.Sample{Point: point, Track: series.Track}})
		}
	}
	endOn(errors.Join(err, os.Remove(t.how.Timeline)))
}

// checkDevicePeak fails the check if the card did not show the buffers that a case held.
func (t *trial) checkDevicePeak(r *results.Record) {
	if shown := *r.DevicePeakBytes - *r.DeviceIdleBytes; float64(shown) < 0.95*float64(*r.HeldPeakBytes) {
		t.tally(false, Failed, "%v: it held %s, and the card's memory rose by only %s",
			r.Case, units.Bytes(*r.HeldPeakBytes), units.Bytes(shown))
	}
}

func (t *trial) runUNetInPyTorch() {
	quick, slow := t.bySpeed()
	t.note("%d slower ones come last", len(slow))
	t.tallyPeaks(quick)
}

// runSlowest runs the cases that the two checks above left. PyTorch calls each kernel three times,
// so it gets only those that took cuDNN less than a quarter of the timeout.
func (t *trial) runSlowest() {
	_, slow := t.bySpeed()
	if len(slow) == 0 {
		t.skip("this card and cuDNN have none")
		return
	}
	t.patient = true
	for _, layer := range slow {
		t.tallyAsPlanned(layer)
	}
	bearable := t.planning.Options().Timeout.Seconds() * 1000 / 4
	again := slices.DeleteFunc(slices.Clone(slow), func(layer conv.Case) bool {
		return !slices.ContainsFunc(t.Records, func(r results.Record) bool {
			return r.Case.Equal(layer) && r.Time != nil && r.Time.MedianMS < bearable
		})
	})
	if left := len(slow) - len(again); left > 0 {
		t.note("PyTorch was not given the %d that took cuDNN too long, or did not run", left)
	}
	t.tallyPeaksIfAble(again)
}

// provokeFoundingError has PyTorch itself ask for the column buffer of 108.44 GiB. With cuDNN off, every release does.
func (t *trial) provokeFoundingError() {
	const largestThatRefuses = 80 * units.GiB
	described := t.underRules()
	described.CuDNN = targets.Off
	if t.live.CapacityBytes > largestThatRefuses {
		described.Memory = largestThatRefuses
	}
	planned := t.plan(t.cases[0], described)
	described.Runner = "torch"
	r := t.measure(t.cases[0], described)
	if r.Status != results.OOM || r.Failure == nil || planned.Failure == nil {
		endOn(fmt.Errorf("with cuDNN off, the layer is planned as %s, and in PyTorch it is %s%s",
			planned.Status, r.Status, reasonText(r)))
	}
	// Older releases give only the rounded figure of their message.
	asked, expected := units.Bytes(r.Failure.RequestedBytes), units.Bytes(planned.Failure.RequestedBytes)
	t.note("with cuDNN off, PyTorch %s tried to allocate %s", t.python.Torch, asked)
	t.tally(asked == expected, Differs, "the planned request is %s", expected)
}
