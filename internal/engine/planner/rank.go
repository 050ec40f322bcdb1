package planner

import (
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/torch"
)

// AtRank answers PyTorch's rules from a list of plans that is whole up to the rank.
func AtRank(plans []cudnn.Plan, rank int) (torch.Plan, torch.Answer) {
	if rank >= len(plans) {
		return torch.Plan{}, torch.NoMore
	}
	p := &plans[rank]
	return torch.Plan{Engine: p.Engine, Workspace: p.Workspace}, torch.Found
}
