package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// MostCliffs is how many cliffs a terminal lists unless all are asked for.
const MostCliffs = 10

// Cliffs adds a table's cliffs, numbered from 1, each with its figures and cause, and its doubts. Of more than the
// most it lists the worst, as its short forms do. It is what a sweep finds, for the terminal and the page alike.
func Cliffs(d *doc.Document, t *results.Table, most int) error {
	cliffs, unchecked := t.Cliffs(), t.Unchecked()
	const mostOnCliffs = 10
	onCliffs, err := cliffs.OnCliffs(mostOnCliffs + 1)
	if err != nil {
		return err
	}
	hasNeighbours := cliffs.Len() > 0 || cliffs.HasNeighbours()
	switch {
	case cliffs.Len() > 0:
		d.Line("%s:", phrase.Count(cliffs.Len(), "cliff"))
	case len(unchecked) > 0:
		d.Line("%s", words.CannotTell("there are cliffs", unchecked))
	case !hasNeighbours: // Said below.
	case len(onCliffs) > 0:
		d.Line("No cliff lies between these rows, but some are past one already.")
	default:
		d.Line("No cliffs.")
	}
	if !hasNeighbours {
		d.Line("No rows are neighbours: none differ on one axis alone, so no cliff can show between them. " +
			"`convcliff explain` finds the cliffs near one layer.")
	}
	if err := addCliffList(d, cliffs, most); err != nil {
		return err
	}
	d.PartBy(func(d *doc.Document, most int) {
		lines := each.Map(onCliffs[:min(len(onCliffs), most)], onCliff)
		if len(onCliffs) > most {
			lines = append(lines, "and more")
		}
		d.Section("On a cliff", nil, lines...)
	}, mostOnCliffs, mostOnCliffs, 5, 3, 3, 3, 2, 1)
	if cliffs.Len() > 0 && len(unchecked) > 0 {
		d.Gap()
		d.Line("%s", cliffDoubts(cliffs, unchecked))
	}
	return nil
}

func addCliffList(d *doc.Document, cliffs results.CliffList, most int) error {
	var err error
	described := map[int]results.Cliff{}
	worst := cliffs.Worst(MostCliffs)
	if most < cliffs.Len() {
		worst = cliffs.Worst(max(most, MostCliffs))
	}
	d.PartBy(func(d *doc.Document, most int) {
		isCut := most < cliffs.Len()
		for i := range cliffs.Len() {
			if isCut && !slices.Contains(worst[:min(most, len(worst))], i) {
				continue
			}
			c, known := described[i]
			if !known && err == nil {
				c, err = cliffs.At(i)
				described[i] = c
			}
			if err != nil {
				return
			}
			d.Gap()
			d.Numbered(i+1, c.String()+": "+kinds(c, ", "), figures(c), "Cause: "+c.Cause, "Target: "+targetOf(c))
		}
		d.Gap()
		if isCut {
			d.Line("Alike and lesser cliffs are left out; `sweep --all` and `show --cliffs --all` list all %s.",
				phrase.Number(cliffs.Len()))
		}
	}, most, MostCliffs, 6, 4, 3, 3, 2, 1)
	return err
}

// onCliff names a record that is on a cliff, and says what that costs it.
func onCliff(r *results.Record) string {
	text := r.Name.Before(r.Case.String()) + ", " + r.Target.String() + ": " + words.Outcome(r)
	switch {
	case r.Status != results.OK && r.Status != results.OOM:
		return text + ". " + phrase.Sentence(r.Reason)
	case r.Backend == results.BackendNative && r.WorkspaceBytes != nil:
		text += ", with a column buffer of " + units.Bytes(*r.WorkspaceBytes)
	case r.Status == results.OOM && r.WorkspaceBytes != nil:
		text += ", with a workspace of " + units.Bytes(*r.WorkspaceBytes)
	default:
		return text + ", with " + words.TensorCores(r) + ". A tensor passes 2³¹−1 elements."
	}
	if r.Rule != nil {
		return text + ". " + phrase.Sentence(r.Rule.Text)
	}
	return text + "."
}

func kinds(c results.Cliff, separator string) string {
	return strings.Join(each.Map(c.Kinds, func(kind results.Kind) string { return string(kind) }), separator)
}

// arrow spells a figure of both sides: "ok → oom", or once if they agree.
func arrow(c results.Cliff, spell func(*results.Record) string) string {
	before, after := spell(c.Before), spell(c.After)
	if before == after {
		return before
	}
	return before + " → " + after
}

func figures(c results.Cliff) string {
	text := "Peak " + arrow(c, words.Peak)
	if c.Before.Time != nil || c.After.Time != nil {
		text += "; time " + arrow(c, func(r *results.Record) string { return milliseconds(r.Time) })
	}
	if slices.Contains(c.Kinds, results.KindStatus) {
		text += "; " + arrow(c, func(r *results.Record) string { return string(r.Status) })
	}
	if f := c.After.Failure; f != nil && c.Before.Failure == nil {
		text += ", on a request for " + units.Bytes(f.RequestedBytes)
	}
	return text
}

func targetOf(c results.Cliff) string {
	return fmt.Sprintf("%s, %s, %s (%s)", arrow(c, func(r *results.Record) string { return r.Target.Device }),
		arrow(c, func(r *results.Record) string { return results.NameValue("torch", r.Target.Torch) }),
		arrow(c, func(r *results.Record) string { return results.NameValue("cudnn", r.Target.CuDNN) }),
		arrow(c, func(r *results.Record) string { return string(r.Evidence) }))
}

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
