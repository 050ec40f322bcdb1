package selftest

import (
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// faultOf says what went wrong in a record of the cudnn runner, and names the plan. It is "" if all was right.
func faultOf(r *results.Record) string {
	for i, code := range r.WarningCodes {
		if code == warning.WrongResults || code == warning.PlanPassedOver {
			return r.Warnings[i]
		}
	}
	for _, plan := range r.Plans {
		hasRoom := plan.WorkspaceBytes+r.Case.TensorBytes() < r.Target.CapacityBytes/2
		if plan.Reason != "" && hasRoom {
			return fmt.Sprintf("the %s candidate %s did not run: %s", plan.Pass, plan.Algorithm, plan.Reason)
		}
	}
	switch {
	case r.Status != results.OK:
		return fmt.Sprintf("%s: %s", r.Status, r.Reason)
	case r.Backend == results.BackendCuDNN && (r.Verification == nil || r.Time == nil || r.Time.MedianMS <= 0):
		return fmt.Sprintf("%s was not verified, or has no time", r.Algorithm)
	}
	return ""
}

// failsOn counts a record of the cudnn runner as failed if it has a fault, and reports whether it has.
func (t *trial) failsOn(r *results.Record) bool {
	fault := faultOf(r)
	if fault != "" {
		t.tally(false, Failed, "%v: %s", r.Case, fault)
	}
	return fault != ""
}

// tallyResults counts a record of the cudnn runner.
func (t *trial) tallyResults(r *results.Record) {
	fault := faultOf(r)
	t.tally(fault == "", Failed, "%v: %s", r.Case, fault)
}

func (t *trial) verifyBackend() { t.verify("backend") }
func (t *trial) verifyLegacy()  { t.verify("legacy") }

func (t *trial) verify(api string) {
	target, unranked := t.bare(), 0
	target.API = api
	for _, layer := range t.cases {
		r := t.measure(layer, target)
		// Not every card and API has every type and layout. A plan that is ranked must run, though.
		isRare := layer.DType != conv.FP32 || layer.Layout != conv.Contiguous
		if r.Status == results.Unsupported && isRare && !slices.Contains(r.WarningCodes, warning.PlanPassedOver) {
			unranked++
		} else {
			t.tallyResults(r)
		}
	}
	if unranked > 0 {
		t.note("cuDNN has no plan for %d more", unranked)
	}
}

// verifyCandidates runs every plan of a few layers. Those compiled at run time seldom rank first, and are met here.
func (t *trial) verifyCandidates() {
	t.how.AllPlans, t.how.MaxTime = true, ms
	compiledNote, ran, compiled := cudnn.Plan{RuntimeCompiled: true}.Notes()[0], 0, 0
	for _, layer := range t.cases {
		r := t.measure(layer, t.bare())
		t.tallyResults(r)
		for _, plan := range r.Plans {
			if plan.Time != nil {
				ran++
			}
			if plan.Time != nil && slices.Contains(plan.Notes, compiledNote) {
				compiled++
			}
		}
	}
	t.note("%s ran, %d of them compiled at run time", phrase.Count(ran, "plan"), compiled)
	if compiled == 0 {
		t.worsen(Incomplete)
	}
}

func (t *trial) surviveOOM() {
	// PyTorch 1.13 keeps bf16 from cuDNN. With this many taps, tensors of 2% of the card unfold to far more than all
	// of it.
	layer := conv.New(8, 8, conv.Shape{t.live.CapacityBytes / (100 * 8 * 2 * 256 * 256), 256, 256}, conv.Shape{7})
	layer.DType, layer.Padding = conv.BF16, conv.Shape{3}
	target := t.bare()
	target.Torch = "1.13"
	refused := t.measure(layer.Normalize(), target)
	t.tally(refused.Status == results.OOM, Failed, "a request past the card's memory is %s: %s",
		refused.Status, refused.Reason)
	next := t.measure(small(12, 10), target)
	t.tallyResults(next)
	t.note("%s; the next case is %s", refused.Reason, next.Status)
}
