package report

// Coverage says how much of a script a verdict is about.
type Coverage struct {
	// Finished is whether it ran to its end, if with shortened loops.
	Finished bool `json:"finished"`
	// Unreached holds the "file.py:12" that starts each stretch of the user's code that did not run, but might have.
	Unreached []string `json:"unreached"`
	// Loops holds those that were shortened.
	Loops []Loop `json:"loops"`
	// Summary is "12 of 50,000 steps, first and last, all alike; all 20 validation batches", or "".
	Summary string `json:"summary"`
}

// A Loop says how many turns of a loop were run. Of one that ran several times, it describes the longest run.
type Loop struct {
	Where string `json:"where"`
	Ran   int64  `json:"ran"`
	Of    *int64 `json:"of"` // nil if unknown
	// Alike is whether the turns that ran all allocated the same, apart from warming up and a smaller last batch.
	Alike bool `json:"alike"`
}

// IsShortened reports whether some turns were not run.
func (l Loop) IsShortened() bool { return l.Of == nil || l.Ran < *l.Of }
