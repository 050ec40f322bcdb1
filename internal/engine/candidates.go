package engine

import (
	"context"

	"github.com/convcliff/convcliff/results"
)

// AddCandidates gives what [PyTorch.Record] returned for a rehearsal the tensor cores and known faults of
// cudnn.benchmark's other candidates, as a planned record has them.
func (p *PyTorch) AddCandidates(ctx context.Context, r *results.Record) error {
	if !r.Case.Benchmark || r.Evidence != results.Rehearsed || r.Backend != results.BackendCuDNN {
		return nil
	}
	planned, err := p.Planned.Run(ctx, r.Case)
	if err == nil {
		adoptCandidates(r, &planned)
	}
	return err
}
