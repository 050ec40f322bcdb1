package plot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A diff is a comparison of a view's records. Whatever a chart or a page calls worse or better, it has from here.
type diff struct {
	*view
	*results.Comparison
	// side is the axis whose values are compared, each with the next.
	side *results.Column
	// entries holds the regressions, then the improvements, then what is unclear, each in the comparison's order.
	entries []*entry
	// entriesAt holds the entries of each row that is the new side of a pair.
	entriesAt map[int][]*entry
}

// An entry is the changes of one pair in one direction, as compare lists it.
type entry struct {
	way     way
	number  int // among those of its direction, from 1
	changes []results.Change
	// before and after are rows, or -1 for a pair that is not drawn.
	before, after int
}

// A way is the direction of a change.
type way string

const (
	worse   way = "worse"
	better  way = "better"
	unclear way = "unclear"
)

// sideKey is the key of the axis that holds the sides of two files, which may differ in anything.
const sideKey = "compared"

// newDiff makes a view of a comparison's matched records, with their side as the last axis.
func newDiff(c *results.Comparison) (*diff, error) {
	side := &results.Column{Axis: results.Axis{Key: cmp.Or(c.By, sideKey), Values: slices.Clone(c.Sides)}}
	// Each record is placed on the axes where its oldest forebear is, so that what is compared makes no axis.
	size := len(c.Pairs) + len(c.Pairs)/max(len(c.Sides)-1, 1) // Records are large, so growing these takes seconds.
	records, places := make([]results.Record, 0, size), make([]results.Record, 0, size)
	add := func(r *results.Record, place results.Record, at int) int {
		records = append(records, *r)
		places = append(places, place)
		side.At = append(side.At, int32(at))
		if c.By != "" {
			side.Values[at] = side.Value(r)
		}
		return len(records) - 1
	}
	rows, pairs := map[*results.Record]int{}, map[results.Pair][2]int{}
	for _, p := range c.Pairs {
		if p.Before.Status == results.Invalid || p.After.Status == results.Invalid {
			continue
		}
		before, seen := rows[p.Before]
		if !seen || side.At[before] != int32(p.Side) {
			before = add(p.Before, *p.Before, p.Side)
		}
		rows[p.After] = add(p.After, places[before], p.Side+1)
		pairs[p] = [2]int{before, rows[p.After]}
	}
	for _, p := range c.Pairs { // A layer has one name on all sides: the newest that it was given.
		if pair, drawn := pairs[p]; drawn && records[pair[1]].Name == "" {
			records[pair[1]].Name = records[pair[0]].Name
		}
	}
	for _, p := range slices.Backward(c.Pairs) {
		if pair, drawn := pairs[p]; drawn {
			records[pair[0]].Name = records[pair[1]].Name
			places[pair[0]].Name, places[pair[1]].Name = records[pair[1]].Name, records[pair[1]].Name
		}
	}
	v, err := newView(places)
	if err != nil {
		return nil, usererr.Errorf("there is nothing to draw, since no matched case is a valid convolution")
	}
	v.records, v.all, v.whole = records, records, results.TableOf(records)
	v.axes = append(without(v.axes, side), side)
	v.varied[c.By] = true
	return v.addDiff(c, side, pairs), nil
}

// diffAlong returns what `compare --by` finds along an axis, or nil if its values share no case.
func (v *view) diffAlong(side *results.Column) *diff {
	if d, tried := v.diffs[side.Key]; tried {
		return d
	}
	v.diffs[side.Key] = nil
	c, err := results.CompareBy(v.all, side.Key)
	if err != nil {
		return nil
	}
	rows := make(map[*results.Record]int, len(v.records))
	for row := range v.records {
		rows[&v.records[row]] = row
	}
	pairs := make(map[results.Pair][2]int, len(c.Pairs))
	for _, p := range c.Pairs {
		if p.Before.Status != results.Invalid && p.After.Status != results.Invalid {
			pairs[p] = [2]int{rows[p.Before], rows[p.After]}
		}
	}
	return v.addDiff(c, side, pairs)
}

// addDiff ties a comparison to the view, given the rows of each pair that is drawn.
func (v *view) addDiff(c *results.Comparison, side *results.Column, pairs map[results.Pair][2]int) *diff {
	d := &diff{view: v, Comparison: c, side: side, entriesAt: map[int][]*entry{}}
	add := func(direction way, changes []results.Change) {
		for i, group := range results.ByPair(changes) {
			e := &entry{way: direction, number: i + 1, changes: group, before: -1, after: -1}
			if rows, drawn := pairs[group[0].Pair]; drawn {
				e.before, e.after = rows[0], rows[1]
				d.entriesAt[e.after] = append(d.entriesAt[e.after], e)
			}
			d.entries = append(d.entries, e)
		}
	}
	add(worse, c.Regressions)
	add(better, c.Improvements)
	add(unclear, c.Unclear)
	v.diffs[side.Key] = d
	return d
}

func (d *diff) headline() string { return phrase.Capital(words.ComparisonHeadline(d.Comparison)) }

// entriesOf returns those of one direction.
func (d *diff) entriesOf(direction way) []*entry {
	return slices.DeleteFunc(slices.Clone(d.entries), func(e *entry) bool { return e.way != direction })
}

// rank scores each row by its pair's place in the lists, the worst regression highest, and 0 if it did not change.
func (d *diff) rank() []float64 {
	scores := make([]float64, len(d.records))
	for i, e := range slices.Backward(d.entries) {
		if e.after >= 0 {
			scores[e.before] = float64(len(d.entries) - i)
			scores[e.after] = scores[e.before]
		}
	}
	return scores
}

// of returns the entry's change of a figure, or nil.
func (e *entry) of(m *metric) *results.Change {
	return each.Find(e.changes, func(c results.Change) bool { return c.Metric == m.Key })
}

// figureFor returns the figure by which a chart shows an entry: the first of those asked for, or else of all that
// are compared, that the entry changes. It is nil if the entry changes none.
func (r request) figureFor(e *entry) *metric {
	figures := r.metrics
	if figures == nil {
		figures = []*metric{duration, peak, workspace, peakHigh}
	}
	return each.First(figures, func(m *metric) bool { return e.of(m) != nil })
}

// brief spells what the entry changes besides figures, or else its change of the figure that is shown,
// which may be nil: "loses tensor cores", "workspace +23.0%".
func (e *entry) brief(shown *metric) string {
	change := &e.changes[0]
	if shown != nil && results.FigureNamed(change.Metric) != nil {
		change = cmp.Or(e.of(shown), change)
	}
	if uses, isTensorCores := change.New.(bool); isTensorCores {
		return phrase.Either(uses, "gains ", "loses ") + words.Metric(change)
	}
	_, now := words.OldAndNew(change)
	return words.Metric(change) + " " + cmp.Or(words.Amount(change), now)
}

// describe names an entry's pair, and says what changed.
func (d *diff) describe(e *entry) string {
	text := phrase.Capital(string(e.way)) + ": " + words.Summary(e.changes)
	if place := d.label(e.after, d.others(d.side)); place != "" {
		text += ", for " + place
	}
	if len(d.Sides) > 2 {
		text += ", with " + d.Sides[e.changes[0].Side+1]
	}
	return text
}

// cause says why an entry's pair differs, and for a regression in a history, which release mended it.
func (d *diff) cause(e *entry) string {
	text := phrase.Sentence(e.changes[0].Cause)
	if h := e.changes[0].History; h != nil && len(d.Sides) > 2 {
		text += " First mended: " + words.FirstMended(d.By, h) + "."
	}
	return text
}

// writeNotes explains the worst regressions and the best improvement among the entries that pass a test, and
// returns what the caption must say of the rest. With numbered, a regression has the number that compare gives it.
func (d *diff) writeNotes(f *chart.Figure, numbered bool, passes func(*entry) bool) (omitted []string) {
	for _, list := range []struct {
		way  way
		noun string
		most int
	}{{worse, "more regression", mostNotes}, {better, "more improvement", 1}} {
		entries := slices.DeleteFunc(d.entriesOf(list.way), func(e *entry) bool { return e.after < 0 || !passes(e) })
		for _, e := range entries[:min(len(entries), list.most)] {
			number := 0
			if numbered && e.way == worse {
				number = e.number
			}
			f.Note(number, chart.Ink, d.describe(e), d.cause(e))
		}
		if len(entries) > list.most {
			omitted = append(omitted, phrase.Count(len(entries)-list.most, list.noun))
		}
	}
	if omitted == nil {
		return nil
	}
	return []string{"No room to explain " + strings.Join(omitted, " and ") + ": convcliff compare lists all."}
}

// concerns reports whether a chart marks an entry: any, unless figures were asked for and it changes none of them.
func (r request) concerns(e *entry) bool { return r.metrics == nil || r.figureFor(e) != nil }

// marked returns the entry for which a row is marked, a regression before any other, or nil.
func (d *diff) marked(r request, row int) *entry {
	return each.First(d.entriesAt[row], r.concerns)
}

// badge returns the number that a regression is marked with, or 0 for another entry, or if it would not fit a badge.
func (e *entry) badge() int {
	if e.way != worse || e.number > 99 {
		return 0
	}
	return e.number
}

func (d *diff) unmatched() []string {
	if len(d.OnlyOld)+len(d.OnlyNew) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Not compared, for lack of a partner: %s and %s.",
		phrase.Count(len(d.OnlyOld), "old record"), phrase.Count(len(d.OnlyNew), "new record"))}
}
