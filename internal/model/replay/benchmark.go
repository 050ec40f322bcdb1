package replay

import (
	"context"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/torch"
)

// addRace adds to a rehearsed run the peak that the other candidates of cudnn.benchmark could give, by planning
// them. A rehearsal times nothing, so there the first one always wins.
func (r *replayer) addRace(ctx context.Context, run *report.Report, pyTorch *engine.PyTorch,
	calls []observedCall, bufferOf map[int]int) error {
	target := pyTorch.Planned
	program := target.NewProgram(ctx)
	for _, c := range calls {
		called, err := c.Conv.AsCalled()
		if err != nil || !called.Benchmark || run.OOM != nil {
			continue
		}
		high := run.PeakBytes
		if run.PeakHighBytes != nil {
			high = *run.PeakHighBytes
		}
		tensors := r.mostBesideWorkspaces(&c, run, bufferOf)
		for _, p := range c.problems(called) {
			for _, candidate := range torch.Candidates(target.Rules, p, program.Planner, run.UsableBytes-tensors) {
				high = max(high, tensors+candidate.Workspace)
			}
		}
		run.PeakHighBytes = &high
	}
	return program.Err()
}

// problems returns what cuDNN was asked in a call.
func (c *observedCall) problems(called conv.Case) (list []conv.Problem) {
	for _, pass := range []conv.Pass{conv.Forward, conv.DataGrad, conv.WeightGrad} {
		p := called.Problem(pass)
		if slices.ContainsFunc(c.Plans, func(plan rehearse.Plan) bool { return plan.Pass == p.Pass }) {
			list = append(list, p)
		}
	}
	return list
}

// mostBesideWorkspaces returns the most that is allocated during a call, without its workspaces.
func (r *replayer) mostBesideWorkspaces(c *observedCall, run *report.Report, bufferOf map[int]int) (most int64) {
	points := run.Timeline.Points
	rounding := run.PeakBytes - points[run.Timeline.Peak].Total()
	for _, id := range c.IDs {
		if i := bufferOf[id]; r.buffers[i].kind != report.Workspace {
			most = max(most, points[i].Total()+rounding)
		}
	}
	return most
}
