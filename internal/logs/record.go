package logs

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

// Logged returns what the log says of one of its convolutions, as a record keeps it.
func (l *Log) Logged(c *Convolution) *results.Logged {
	return &results.Logged{
		Kind: string(l.Format), CuDNN: results.Text(l.CuDNN), Device: results.Text(l.Device),
		Line: c.Line, Stage: string(c.Stage), Count: c.Count,
		Algorithm: results.Text(c.Plan), WorkspaceBytes: c.WorkspaceBytes, SeveralPlans: c.HasSeveralPlans,
		Failure: c.Failure, FailedPlans: c.FailedPlans, Differences: c.Differences, Traced: c.Traced,
	}
}

// WithoutPass spells a case so that its passes are alike.
func WithoutPass(c conv.Case) string {
	c.Pass = conv.Forward
	return c.String()
}

// HasFailure reports whether the log shows a convolution fail.
func (l *Log) HasFailure() bool {
	return slices.ContainsFunc(l.Convolutions, func(c Convolution) bool { return c.Failure != "" })
}

// Releases returns those of PyTorch, oldest first, whose rules send each convolution where a trace shows it run:
// to cuDNN, or to PyTorch's own kernel. cudnn is the version that they would load, or "" for the one that each ships.
// It is nil if the log does not tell, or if no release fits.
func (l *Log) Releases(cudnn string) []string {
	isTraced := func(c Convolution) bool { return c.Traced != nil }
	profile, err := devices.Load(cmp.Or(l.Device, devices.Default))
	if err != nil || l.CuDNNIsOff || !slices.ContainsFunc(l.Convolutions, isTraced) {
		return nil
	}
	return torch.Versions(func(release torch.Release) bool {
		env := torch.Env{Release: release, CuDNN: cudnn, DeviceVer: profile.DeviceVer, Capacity: torch.Unlimited}
		contradicts := func(c Convolution) bool {
			return c.Traced != nil && c.Case.Pass == conv.Forward &&
				torch.Run(c.Case, env, nil).Native != (c.Traced.Backend == results.BackendNative)
		}
		return !slices.ContainsFunc(l.Convolutions, contradicts)
	})
}
