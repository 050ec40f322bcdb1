package selftest

import (
	"fmt"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/results"
)

// tallyPeaks runs each layer in PyTorch, and holds the planned peak to it.
func (t *trial) tallyPeaks(cases []conv.Case) {
	for _, layer := range cases {
		predicted := t.plan(layer, t.underRules())
		observed := t.measure(layer, t.inPyTorch())
		if t.outlasted(observed) {
			continue
		}
		otherwise := Differs
		if observed.Status == results.Crashed || observed.Status == results.Timeout {
			otherwise = Failed
		}
		t.tally(peakText(predicted) == peakText(observed), otherwise, "%v: predicted %s, PyTorch %s%s",
			layer, peakText(predicted), peakText(observed), reasonText(observed))
	}
}

func peakText(r *results.Record) string {
	if r.Status != results.OK {
		return string(r.Status)
	}
	return fmt.Sprintf("%d bytes on %s", *r.PeakBytes, r.Backend)
}

func reasonText(r *results.Record) string {
	return phrase.Either(r.Reason == "", "", " ("+r.Reason+")")
}

func (t *trial) comparePeaks() {
	planned := must(t.planning.Open(t.ctx, t.underRules()))
	if planned.Library == "" {
		t.note("PyTorch %s, with no cuDNN that can plan", t.python.Torch)
	} else {
		t.note("PyTorch %s, planned by cuDNN %s", t.python.Torch, planned.Env.CuDNNLoaded)
	}
	t.tallyPeaks(t.cases)
}

// runNNUNet verifies and times each layer in cuDNN, and then compares its peak in PyTorch.
func (t *trial) runNNUNet() {
	for _, layer := range t.cases {
		t.tallyResults(t.measure(layer, t.bare()))
	}
	t.tallyPeaksIfAble(t.cases)
}

func (t *trial) tallyPeaksIfAble(cases []conv.Case) {
	if why := t.lacks(t.ctx, cudaPyTorch); why != "" {
		t.note("no peak was compared: %s", why)
		return
	}
	t.tallyPeaks(cases)
}
