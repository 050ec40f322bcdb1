package advice

import (
	"context"
	"fmt"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/replay"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/tracetest"
	"github.com/convcliff/convcliff/internal/units"
)

// A curvedModel is a test double of a Runner, whose need is any function of the batch.
type curvedModel struct {
	target *engine.Target
	mib    func(batch int64) int64
	ran    []int64
}

func (m *curvedModel) Close() {}

func (m *curvedModel) Run(ctx context.Context, request trace.Request) (*model.Run, error) {
	b, batch := tracetest.New(), request.Inputs[0].Shape[0]
	b.Subject, b.Request = trace.Subject{Model: &trace.Name{Source: "net.py", Expression: "Net"}}, request
	b.Op("relu", "act", "net.py:3", m.mib(batch)*units.MiB)
	m.ran = append(m.ran, batch)
	counted, err := replay.Count(ctx, m.target, &b.Trace)
	return &model.Run{Counted: counted, Runner: m, Planned: m.target}, err
}

func TestGuessesSpareTracesAndNeverDecide(t *testing.T) {
	target := tracetest.Target(t, engine.Spec{Torch: "none", CuDNN: "none", Memory: 10_000 * units.MiB})
	// The GPU's context takes some 550 MiB of that.
	for name, row := range map[string]struct {
		mib        func(int64) int64
		largest    int64
		mostTraces int
	}{
		"in equal steps": {func(n int64) int64 { return 7000 + 7*n }, 349, 4},
		"as a square":    {func(n int64) int64 { return 7000 + n*n }, 49, 24},
		"with a jump":    {func(n int64) int64 { return 7000 + 7*n + min(n/100, 1)*2000 }, 99, 20},
		"with a ceiling": {func(n int64) int64 { return 7000 + 7*min(n, 100) + n }, 1747, 24},
	} {
		m := &curvedModel{target: target, mib: row.mib}
		answer, err := FitModel(t.Context(), m, batchOf(2), "batch", nil)
		if err != nil {
			t.Fatal(err)
		}
		if string(*answer.Value) != fmt.Sprint(row.largest) || len(m.ran) > row.mostTraces ||
			answer.Record.PeakBytes != row.mib(row.largest)*units.MiB ||
			answer.FailureRecord.PeakBytes != row.mib(row.largest+1)*units.MiB {
			t.Errorf("%s: fit gives %s, after running %v", name, *answer.Value, m.ran)
		}

		m.ran = nil
		run, err := m.Run(t.Context(), batchOf(4000))
		if err == nil {
			s := &remedySearch{run: run}
			var listed []trial
			listed, err = s.shrinkBatch(t.Context(), nil)
			if len(listed) != 1 || listed[0].Flags != fmt.Sprint("--batch ", row.largest) || len(m.ran) > row.mostTraces {
				t.Errorf("%s: %d remedies, after running %v", name, len(listed), m.ran)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
