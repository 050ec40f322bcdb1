package words

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/results"
)

// Qualify returns a verdict with its doubts: "Fits as planned, but cannot tell for certain, since …".
// The verdict is a clause with no full stop, and so is the result. With no doubts, it is returned as it is.
func Qualify(verdict string, doubts []string) string {
	if len(doubts) == 0 {
		return verdict
	}
	return verdict + " as planned, but cannot tell for certain, since " + strings.Join(doubts, "; ")
}

// CannotTell is the sentence for a question that doubts leave with no verdict: "Cannot tell whether it runs: …."
func CannotTell(whether string, doubts []string) string {
	return "Cannot tell whether " + whether + ": " + strings.Join(doubts, "; ") + "."
}

// Says reports whether an answer's text gives a warning already: word for word, or as a doubt of one of the records.
func Says(text, warning string, records ...*results.Record) bool {
	return strings.Contains(text, warning) ||
		slices.ContainsFunc(records, func(r *results.Record) bool { return strings.Contains(text, r.AsDoubt(warning)) })
}
