package trace

import (
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/phrase"
)

// An Account is what Python says, at the end of a run, of how much of it was run. runner/account.py keeps it.
type Account struct {
	Finished  bool     `json:"finished"`
	Unreached []string `json:"unreached"`
	// Loops holds those that were shortened, trained or went over batches.
	Loops []LoopRun `json:"loops"`
	// StepsTaken counts the optimizers' steps, and StepsSkipped those of the turns that were not run.
	StepsTaken   int64 `json:"steps_taken"`
	StepsSkipped int64 `json:"steps_skipped"`
}

// A LoopRun is what was run of a loop, in the longest of its runs.
type LoopRun struct {
	report.Loop
	Trains bool `json:"trains"`
	// IsOuter is whether a loop inside it takes its steps.
	IsOuter bool `json:"is_outer"`
	RanLast bool `json:"ran_last"`
	// HasBatches is whether its items hold tensors.
	HasBatches bool `json:"has_batches"`
	// ReadAll is whether the items of the skipped turns were all looked at.
	ReadAll bool `json:"read_all"`
	// IsSettled is whether its batches come from DataLoaders that were read through, or shown to need no reading.
	IsSettled bool `json:"is_settled"`
}

// Doubts returns a clause for each thing that was skipped or guessed, and not shown to be harmless.
// It leaves out those about a DataLoader's batches, which depend on the memory to spare.
func (t *Trace) Doubts() (clauses []string) {
	if !t.Account.Finished {
		clauses = append(clauses, "the script "+t.Stopped)
	}
	if len(t.Account.Unreached) > 0 {
		clauses = append(clauses, "the trace did not reach "+phrase.List(t.Account.Unreached, 5))
	}
	for _, e := range t.OfType(Doubt) {
		if e.Loop == 0 {
			clauses = append(clauses, e.Text)
		}
	}
	return clauses
}
