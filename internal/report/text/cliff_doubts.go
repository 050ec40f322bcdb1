package text

import (
	"fmt"
	"strconv"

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
	the := phrase.Either(cliffs.Len() == 1, "The cliff is", "The cliffs are")
	if len(unsure) == cliffs.Len() {
		return words.Since(the+" in doubt, and there may be more", doubts)
	} else if len(unsure) > 0 {
		which := fmt.Sprintf(phrase.Either(len(unsure) == 1, "Cliff %s is", "Cliffs %s are"), phrase.List(unsure, 8))
		return words.Since(which+" in doubt, and there may be more", doubts) + " The rest are certain."
	}
	if len(byRules) != 1 || !cliffs.DoubtsAreBefore(byRules[0]) {
		return words.Since(the+" certain. There may be more", doubts)
	}
	which := phrase.Either(cliffs.Len() == 1, "It", fmt.Sprint("Cliff ", byRules[0]+1))
	return words.Since(the+" certain. "+which+" is PyTorch's own arithmetic. "+
		"Only cuDNN's workspaces before it are in doubt", doubts)
}
