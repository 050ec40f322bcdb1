package text

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

// cliffDoubts says which of a table's cliffs are certain, and what its doubts do bear on.
func cliffDoubts(cliffs results.CliffList, doubts []string) string {
	var unsure []string
	var byRules []int
	for i := range cliffs.Len() {
		switch cliffs.Certainty(i) {
		case results.InDoubt:
			unsure = append(unsure, strconv.Itoa(i+1))
		case results.ByRules:
			byRules = append(byRules, i)
		case results.Certain:
		}
	}
	if len(unsure) == cliffs.Len() {
		return words.CannotTell("these are all, or all real", doubts)
	} else if len(unsure) > 0 {
		which := fmt.Sprintf(phrase.Either(len(unsure) == 1, "cliff %s is", "cliffs %s are"), phrase.List(unsure, 8))
		return words.CannotTell(which+" real, or whether there are more", doubts) + " The rest are certain."
	}
	text := phrase.Either(cliffs.Len() == 1, "The cliff is certain.", "The cliffs are certain.")
	if len(byRules) != 1 || !cliffs.DoubtsAreBefore(byRules[0]) {
		return text + " " + words.CannotTell("there are more", doubts)
	}
	return fmt.Sprintf("%s %s is PyTorch's own arithmetic. Only cuDNN's workspaces before it are in doubt, since %s.",
		text, phrase.Either(cliffs.Len() == 1, "It", fmt.Sprint("Cliff ", byRules[0]+1)), strings.Join(doubts, "; "))
}
