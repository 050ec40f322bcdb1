package logs

import "github.com/convcliff/convcliff/results"

// Logged returns what the log says of one of its convolutions, as a record keeps it.
func (l *Log) Logged(c *Convolution) *results.Logged {
	return &results.Logged{
		Kind: string(l.Format), CuDNN: results.Text(l.CuDNN), Device: results.Text(l.Device),
		Line: c.Line, Stage: string(c.Stage), Count: c.Count,
		Algorithm: results.Text(c.Plan), WorkspaceBytes: c.WorkspaceBytes, SeveralPlans: c.HasSeveralPlans,
		Failure: c.Failure, Differences: c.Differences,
	}
}
