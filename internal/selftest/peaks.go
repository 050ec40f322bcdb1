package selftest

import (
	"context"
	"fmt"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

// tallyPeak runs a layer in PyTorch, and holds the planned peak to it.
func (t *trial) tallyPeak(ctx context.Context, layer conv.Case) error {
	predicted, err := t.plan(ctx, layer, t.underRules())
	if err != nil {
		return err
	}
	observed, err := t.measure(ctx, layer, t.inPyTorch())
	if err != nil || t.outlasted(observed) {
		return err
	}
	otherwise := Differs
	if observed.Status == results.Crashed || observed.Status == results.Timeout {
		otherwise = Failed
	}
	t.tally(peakText(predicted) == peakText(observed), otherwise, "%v: predicted %s, PyTorch %s%s",
		layer, peakText(predicted), peakText(observed), reasonText(observed))
	return nil
}

func (t *trial) tallyPeaks(ctx context.Context, cases []conv.Case) error {
	for _, layer := range cases {
		if err := t.tallyPeak(ctx, layer); err != nil {
			return err
		}
	}
	return nil
}

func peakText(r *results.Record) string {
	if r.Status != results.OK {
		return string(r.Status)
	}
	return fmt.Sprintf("%d bytes on %s", *r.PeakBytes, r.Backend)
}

func reasonText(r *results.Record) string {
	if r.Reason == "" {
		return ""
	}
	return " (" + r.Reason + ")"
}

func (t *trial) comparePeaks(ctx context.Context) error {
	planned, err := t.planning.Open(ctx, t.underRules())
	if err != nil {
		return err
	}
	if planned.Library == "" {
		t.note("PyTorch %s, with no cuDNN that can plan", t.python.Torch)
	} else {
		t.note("PyTorch %s, planned by cuDNN %s", t.python.Torch, planned.Env.CuDNNLoaded)
	}
	return t.tallyPeaks(ctx, t.cases)
}

// runNNUNet verifies and times each layer in cuDNN, and then compares its peak in PyTorch.
func (t *trial) runNNUNet(ctx context.Context) error {
	for _, layer := range t.cases {
		r, err := t.measure(ctx, layer, t.bare())
		if err != nil {
			return err
		}
		t.tallyResults(r)
	}
	return t.tallyPeaksIfAble(ctx, t.cases)
}

func (t *trial) tallyPeaksIfAble(ctx context.Context, cases []conv.Case) error {
	if why := t.lacks(ctx, cudaPyTorch); why != "" {
		t.note("no peak was compared: %s", why)
		return nil
	}
	return t.tallyPeaks(ctx, cases)
}
