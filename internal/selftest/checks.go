package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/host/worker"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// each calls try for the cases, until the check's time is up. It returns words for those that were left.
func (s *suite) each(cases []conv.Case, try func(conv.Case) error) (left string, err error) {
	for i, c := range cases {
		if time.Now().After(s.deadline) {
			return fmt.Sprintf("; time ran out with %d left", len(cases)-i), nil
		}
		if err := try(c); err != nil {
			return "", err
		}
	}
	return "", nil
}

func (s *suite) plansTheUNetLayer(ctx context.Context, c *Check) error {
	const workspace = 6434407152 // from every cuDNN from 9.10.2 to 9.20
	r, err := s.planning.Run(ctx, unet(62),
		engine.Spec{Device: devices.Default, Torch: targets.None, CuDNN: s.asked.CuDNN})
	switch {
	case usererr.IsBad(err):
		c.skip("%v", err)
		return nil
	case err != nil:
		return err
	case r.Evidence == results.Derived:
		c.skip("%s", cmp.Or(append(r.Warnings, "there is no cuDNN")...))
	case r.Status != results.OK:
		return fmt.Errorf("the U-Net layer is %s: %s", r.Status, r.Reason)
	default:
		c.Summary = fmt.Sprintf("cuDNN %s gives the U-Net layer %s on an A100",
			r.Env.CuDNNLoaded, units.Bytes(*r.WorkspaceBytes))
		c.tally(*r.WorkspaceBytes == workspace, Differs, "known releases give it %s", units.Bytes(workspace))
	}
	return nil
}

// pyTorch returns the active Python, or skips the check if that has no PyTorch.
func (s *suite) pyTorch(c *Check) (py python.Env, ok bool) {
	py, _ = python.Find(s.planning.Options().Python)
	if py.Torch == "" { // One that does not work was reported at the start.
		c.skip("no Python with PyTorch was found; name one with --python")
	}
	return py, py.Torch != ""
}

func (s *suite) runsPyTorchOnCPU(ctx context.Context, c *Check) error {
	py, ok := s.pyTorch(c)
	if !ok {
		return nil
	}
	layer := small(4, 6, 5)
	r, err := s.measuring.Run(ctx, layer, engine.Spec{Device: targets.CPU})
	if err != nil {
		return err
	}
	c.Summary = "PyTorch " + py.Torch + " ran a layer, and gave its peak and its time"
	c.tally(r.Status == results.OK && r.Time != nil &&
		*r.PeakBytes >= layer.TensorBytes(), Failed, "%s: %s %v", r.Status, r.Reason, r.Warnings)
	if c.Outcome == Failed {
		c.Summary = "PyTorch " + py.Torch + " did not measure a small layer"
	}
	return nil
}

// bare is the card with its cuDNN and none of PyTorch's rules, so that each case reaches cuDNN as it is.
func (s *suite) bare() engine.Spec {
	return engine.Spec{Device: s.asked.Device, Torch: targets.None, CuDNN: s.live.Library}
}

func (s *suite) verifies(ctx context.Context, c *Check, api string) error {
	target, refused := s.bare(), 0
	target.API = api
	left, err := s.each(everyKind(), func(layer conv.Case) error {
		r, err := s.measuring.Run(ctx, layer, target)
		if err != nil {
			return err
		}
		c.Records = append(c.Records, r)
		switch {
		case r.Status == results.Unsupported && (layer.DType != conv.FP32 || layer.Layout != conv.Contiguous):
			refused++ // Not every card and API has every type and layout.
		case r.Verification == nil:
			c.tally(false, Failed, "%v: %s: %s", layer, r.Status, r.Reason)
		default:
			c.tally(r.Verification.Passed &&
				r.Time.MedianMS > 0, Failed, "%v: %s gave wrong results, or no time", layer, r.Algorithm)
		}
		return nil
	})
	c.Summary = fmt.Sprintf("%d of %d cases match the CPU reference", c.Agreed, c.Cases)
	if refused > 0 {
		c.Summary += fmt.Sprintf("; cuDNN has no plan for %d more", refused)
	}
	c.Summary += left
	return err
}

func (s *suite) survivesOOM(ctx context.Context, c *Check) error {
	// PyTorch 1.13 keeps bf16 from cuDNN. With this many taps, tensors of 2% of the card unfold to far more than all
	// of it.
	layer := conv.New(8, 8, conv.Shape{s.live.CapacityBytes / (100 * 8 * 2 * 256 * 256), 256, 256}, conv.Shape{7})
	layer.DType, layer.Padding = conv.BF16, conv.Shape{3}
	target := s.bare()
	target.Torch = "1.13"
	refused, err := s.measuring.Run(ctx, layer, target)
	if err != nil {
		return err
	}
	next, err := s.measuring.Run(ctx, small(12, 10), target)
	c.Records = []results.Record{refused, next}
	c.tally(refused.Status == results.OOM, Failed, "a request past the card's memory is %s: %s",
		refused.Status, refused.Reason)
	c.tally(next.Status == results.OK, Failed, "the next case is %s: %s", next.Status, next.Reason)
	c.Summary = refused.Reason + "; the next case is " + string(next.Status)
	return err
}

// firstPlan spells the first plan and its workspace, or what came in their place.
func firstPlan(ctx context.Context, b *engine.Engine, p conv.Problem,
	t engine.Spec) (plan cudnn.Plan, text string, err error) {
	target, err := b.Open(ctx, t)
	if err != nil {
		return plan, "", err
	}
	plans, err := target.Plans(ctx, p, false)
	if failure, ok := errors.AsType[*worker.Failure](err); ok {
		return plan, "a failure (" + failure.Reason + ")", nil
	} else if len(plans) == 0 {
		return plan, "no plan", err
	}
	return plans[0], fmt.Sprintf("%s with %d bytes", plans[0].Name, plans[0].Workspace), nil
}

func (s *suite) comparesPlans(ctx context.Context, c *Check) error {
	if _, err := s.planning.Open(ctx, s.bare()); usererr.IsBad(err) {
		c.skip("%v", err)
		return nil
	}
	sameWorkspace := 0
	left, err := s.each(append([]conv.Case{unet(56), unet(62), unet(63), unet(64)}, mixed(396, passes, plannedBytes)...),
		func(layer conv.Case) error {
			problem := layer.Problem(layer.Pass)
			planned, plannedText, err := firstPlan(ctx, s.planning, problem, s.bare())
			if err != nil {
				return err
			}
			live, liveText, err := firstPlan(ctx, s.measuring, problem, s.bare())
			if planned.Workspace == live.Workspace && (planned.Name == "") == (live.Name == "") {
				sameWorkspace++
			}
			c.tally(plannedText == liveText, Differs, "%v: planned %s, live %s", layer, plannedText, liveText)
			return err
		})
	c.Summary = fmt.Sprintf("of %d cases, %d have the same plan and %d the same workspace%s",
		c.Cases, c.Agreed, sameWorkspace, left)
	return err
}

func (s *suite) comparesPeaks(ctx context.Context, c *Check) error {
	py, ok := s.pyTorch(c)
	if ok && py.TorchCUDA == "" {
		c.skip("PyTorch %s was built without CUDA", py.Torch)
	}
	if c.Outcome == NotChecked {
		return nil
	}
	near, plannedBy := 0, "no cuDNN"
	left, err := s.each(mixed(60, append([]conv.Pass{conv.Train}, passes...), runBytes), func(layer conv.Case) error {
		predicted, err := s.planning.Run(ctx, layer, engine.Spec{Device: s.asked.Device})
		if err != nil {
			return err
		}
		observed, err := s.measuring.Run(ctx, layer, engine.Spec{Device: s.asked.Device, Runner: "torch"})
		if err != nil {
			return err
		}
		if predicted.Env.CuDNNLoaded != "" {
			plannedBy = "cuDNN " + string(predicted.Env.CuDNNLoaded)
		}
		agrees, otherwise := peakText(&predicted) == peakText(&observed), Differs
		if agrees || predicted.Status == results.OK && observed.Status == results.OK &&
			math.Abs(float64(*predicted.PeakBytes)/float64(*observed.PeakBytes)-1) <= 0.01 {
			near++
		}
		if !agrees {
			c.Records = append(c.Records, predicted, observed)
		}
		if observed.Status == results.Crashed || observed.Status == results.Timeout {
			otherwise = Failed
		}
		c.tally(agrees, otherwise, "%v: predicted %s, PyTorch %s", layer, peakText(&predicted), peakText(&observed))
		return nil
	})
	c.Summary = fmt.Sprintf("of %d cases in PyTorch %s, planned by %s, %d agree to the byte and %d within 1%%%s",
		c.Cases, py.Torch, plannedBy, c.Agreed, near, left)
	return err
}

func peakText(r *results.Record) string {
	if r.Status != results.OK {
		return string(r.Status)
	}
	return fmt.Sprintf("%d bytes on %s", *r.PeakBytes, r.Backend)
}
