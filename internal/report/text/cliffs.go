package text

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Cliffs adds a table's first few cliffs, numbered from 1, each with its figures and cause.
func Cliffs(d *doc.Document, t *results.Table, most int) error {
	cliffs, unchecked := t.Cliffs(), t.Unchecked()
	switch {
	case cliffs.Len() > 0:
		d.Line("%s:", phrase.Count(cliffs.Len(), "cliff"))
	case len(unchecked) > 0:
		d.Line("%s", words.CannotTell("there are cliffs", unchecked))
	default:
		d.Line("No cliffs.")
	}
	for i := range min(most, cliffs.Len()) {
		c, err := cliffs.At(i)
		if err != nil {
			return err
		}
		d.Gap()
		d.Numbered(i+1, c.String()+": "+kinds(c, ", "), figures(c), "Cause: "+c.Cause, "Target: "+targetOf(c))
	}
	d.Gap()
	if cliffs.Len() > most {
		d.Line("%d more; `convcliff show --cliffs` lists them all.", cliffs.Len()-most)
	}
	if cliffs.Len() > 0 && len(unchecked) > 0 {
		d.Line("%s", words.CannotTell("these are all, or all real", unchecked))
	}
	return nil
}

func kinds(c results.Cliff, separator string) string {
	words := make([]string, len(c.Kinds))
	for i, kind := range c.Kinds {
		words[i] = string(kind)
	}
	return strings.Join(words, separator)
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
	return arrow(c, func(r *results.Record) string { return r.Target.String() }) +
		" (" + arrow(c, func(r *results.Record) string { return string(r.Evidence) }) + ")"
}
