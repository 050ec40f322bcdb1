package words

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/results"
)

// Since ends a sentence on what is in doubt with the reasons: "The cure's figures are in doubt, since …."
func Since(what string, doubts []string) string {
	return what + ", since " + strings.Join(doubts, "; ") + "."
}

// Qualify ends a verdict's sentence, with its doubts if it has any: "All 3 cases fit, but that is in doubt, since …."
func Qualify(verdict string, doubts []string) string {
	if len(doubts) == 0 {
		return verdict + "."
	}
	return Since(verdict+", but that is in doubt", doubts)
}

// MayDiffer is the sentence that follows the figures of a run that has doubts, with a space before it.
// It is "" for none.
func MayDiffer(doubts []string) string {
	if len(doubts) == 0 {
		return ""
	}
	return Since(" The real run may differ", doubts)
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
