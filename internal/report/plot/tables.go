package plot

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/filter"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/report/page"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

const (
	explainHeading = "The command that explains it"
	recordFilter   = "dtype=fp16 peak>1GiB"
)

// recordTable has a row for each record, invalid ones too, with a column for each key that varies.
func (v *view) recordTable(diffs []*diff) *page.Table {
	t := &page.Table{ID: "records", Title: "Records", Length: len(v.all), Example: recordFilter}
	record := func(row int) *results.Record { return &v.all[row] }
	add := func(name string, kind page.Kind, cell func(*results.Record) string) *page.Column {
		return t.AddColumn(name, kind, func(row int) string { return cell(record(row)) })
	}
	addKey := func(key string) { add(key, page.Word, func(r *results.Record) string { return r.Get(key) }) }

	add("case", page.Prose, func(r *results.Record) string { return r.Case.String() }).Detail = len(v.axes) > 0
	add("target", page.Prose, func(r *results.Record) string { return r.Target.String() }).Detail = true
	if v.any(isNamed) {
		add("name", page.Prose, func(r *results.Record) string { return r.Name.Short() })
	}
	for _, d := range v.axes {
		v.addAxisColumn(t, d)
	}
	t.AddRecordFields(record)
	if len(diffs) > 0 {
		addChangeColumns(t, diffs)
	}
	addKey("status")
	for _, m := range metrics {
		if m == peak || m == workspace || v.has(m) {
			addFigureColumn(t, m, record).Detail = m != peak && m != workspace && m != duration
		}
	}
	addKey("backend")
	add("algorithm", page.Word, (*results.Record).Engine)
	add("tensor_cores", page.Word, words.UsesTensorCores)
	addKey("evidence")
	add("result", page.Prose, words.Headline).Detail = true
	add("plan", page.Prose, words.Path).Detail = true
	add("at the peak", page.Prose, allocationText).Detail = true
	add("why", page.Prose, reasonText).Detail = true
	add("warnings", page.Prose, func(r *results.Record) string { return strings.Join(r.Warnings, "; ") }).Detail = true
	add(explainHeading, page.Command, cmdline.Explain)
	return t
}

func isNamed(r *results.Record) bool { return r.Name != "" }

// addAxisColumn adds a column that sorts as the axis does.
func (v *view) addAxisColumn(t *page.Table, d *results.Column) {
	kind := page.Word
	if d.Numbers != nil {
		kind = page.Number
	}
	column := t.AddColumn(d.Key, kind, func(row int) string {
		if row < len(d.At) {
			return valueName(d.Key, d.Of(row))
		}
		return valueName(d.Key, d.Value(&v.all[row]))
	})
	column.SortBy(t.Length, func(row int) (float64, bool) {
		if row < len(d.At) {
			return position(d, row), true
		}
		return 0, false
	})
}

// addFigureColumn adds a column of one figure. A row with no record has an empty cell.
func addFigureColumn(t *page.Table, m *metric, recordOf func(row int) *results.Record) *page.Column {
	kind := page.Number
	if m.Unit == results.Bytes {
		kind = page.Bytes
	}
	column := t.AddColumn(m.Name, kind, func(row int) string {
		if recordOf(row) == nil {
			return ""
		}
		return words.Figure(m.Figure, recordOf(row))
	})
	column.SortBy(t.Length, func(row int) (float64, bool) {
		if recordOf(row) == nil {
			return 0, false
		}
		return m.Of(recordOf(row))
	})
	return column
}

// addChangeColumns tells how each record differs from the one before it.
func addChangeColumns(t *page.Table, diffs []*diff) {
	gather := func(separator string, spell func(*entry) string) func(row int) string {
		return func(row int) string {
			var texts phrase.Tally
			for _, d := range diffs {
				for _, e := range d.entriesAt[row] {
					texts.Add(spell(e))
				}
			}
			return strings.Join(texts.Texts, separator)
		}
	}
	direction := func(e *entry) string { return string(e.way) }
	t.AddColumn("change", page.Word, gather(" and ", direction))
	t.AddColumn("what changes", page.Prose, gather(", ", func(e *entry) string { return words.Summary(e.changes) })).
		Detail = true
	field := &filter.Field{Name: "change", Type: filter.Choice, Spellings: map[string]string{}}
	for _, w := range []way{worse, better, unclear} {
		field.Spellings[string(w)] = string(w)
	}
	t.AddField(field, gather(" ", direction)).Several = true
}

func reasonText(r *results.Record) string {
	var sentences []string
	if r.Rule != nil {
		sentences = append(sentences, phrase.Sentence(r.Rule.Text))
	}
	if r.Reason != "" && r.Status != results.OOM { // The result has that one's.
		sentences = append(sentences, phrase.Sentence(r.Reason))
	}
	return strings.Join(sentences, " ")
}

func allocationText(r *results.Record) string {
	var buffers []string
	for _, a := range r.Allocations {
		if a.Bytes == nil {
			buffers = append(buffers, a.Name+" unknown")
		} else if !a.NotAtPeak {
			buffers = append(buffers, a.Name+" "+units.Bytes(*a.Bytes))
		}
	}
	return phrase.List(buffers, 12)
}

// cliffTable has a row for each cliff, in the order and with the numbers that show --cliffs gives.
// It shares the filter of the records.
func (v *view) cliffTable(marks []*mark) *page.Table {
	t := &page.Table{
		ID: "cliffs", Title: "Cliffs", Length: len(marks), Example: recordFilter,
		Hint: "The numbers are those of repro --cliff. The filter is that of the records too: " +
			"a cliff stays if the record on either side does.",
	}
	for _, m := range marks {
		t.Joins = append(t.Joins, [2]int{m.before, m.after})
	}
	add := func(name string, kind page.Kind, cell func(*mark) string) {
		t.AddColumn(name, kind, func(row int) string { return cell(marks[row]) })
	}
	t.AddColumn("#", page.Word, func(row int) string { return strconv.Itoa(row + 1) })
	if v.any(isNamed) {
		add("name", page.Prose, func(m *mark) string { return m.Name.Short() })
	}
	for _, d := range v.axes {
		t.AddColumn(d.Key, page.Word, func(row int) string {
			before, after := valueName(d.Key, d.Of(marks[row].before)), valueName(d.Key, d.Of(marks[row].after))
			return phrase.Either(before == after, before, before+" → "+after)
		}).SortBy(t.Length, func(row int) (float64, bool) { return position(d, marks[row].after), true })
	}
	addFigureColumn(t, peak, func(row int) *results.Record { return marks[row].Before }).Name = "peak before"
	addFigureColumn(t, peak, func(row int) *results.Record { return marks[row].After }).Name = "peak after"
	add("what changes", page.Prose, func(m *mark) string {
		return words.Effects(m.Before, m.After, m.Kinds)
	})
	add("cause", page.Prose, func(m *mark) string { return m.Cause })
	add(explainHeading, page.Command, func(m *mark) string { return cmdline.Explain(m.After) })
	return t
}

// changeTable has a row for each change of some entries, in the order and with the numbers that compare gives.
func (d *diff) changeTable(entries []*entry) *page.Table {
	var changes []*results.Change
	var numbers []int
	for _, e := range entries {
		for i := range e.changes {
			changes = append(changes, &e.changes[i])
			numbers = append(numbers, e.number)
		}
	}
	t := &page.Table{Length: len(changes), Example: "metric=peak dtype=fp32", Hint: map[way]string{
		worse:   "The worst is first.",
		better:  "The best is first.",
		unclear: "Noise, an unknown workspace or the way of planning could explain these.",
	}[entries[0].way]}
	add := func(name string, kind page.Kind, cell func(*results.Change) string) *page.Column {
		return t.AddColumn(name, kind, func(row int) string { return cell(changes[row]) })
	}
	addNumber := func(name string, cell func(*results.Change) string, number func(*results.Change) (float64, bool)) {
		add(name, page.Number, cell).SortBy(t.Length, func(row int) (float64, bool) { return number(changes[row]) })
	}
	t.AddColumn("#", page.Word, func(row int) string { return strconv.Itoa(numbers[row]) }).Shared = true
	add("case", page.Prose, func(c *results.Change) string { return words.PairPlace(d.Comparison, c) }).Shared = true
	add("metric", page.Word, words.Metric)
	addNumber("old", func(c *results.Change) string { old, _ := words.OldAndNew(c); return old },
		func(c *results.Change) (float64, bool) { return figureOf(c, c.Before) })
	addNumber("new", func(c *results.Change) string { _, now := words.OldAndNew(c); return now },
		func(c *results.Change) (float64, bool) { return figureOf(c, c.After) })
	addNumber("change", words.Amount, ratioOf)
	add("cause", page.Prose, func(c *results.Change) string { return c.Cause }).Shared = true
	if slices.ContainsFunc(changes, func(c *results.Change) bool { return c.History != nil }) {
		addHistory := func(name string, spell func(string, *results.History) string) {
			add(name, page.Prose, func(c *results.Change) string {
				if c.History == nil {
					return ""
				}
				return spell(d.By, c.History)
			}).Shared = true
		}
		addHistory("first bad", words.FirstBad)
		addHistory("first mended", words.FirstMended)
	}
	add(explainHeading, page.Command, func(c *results.Change) string { return cmdline.Explain(c.After) })
	t.Hint += " The filter tests the columns, and the keys of the new side."
	t.AddField(metricField(), func(row int) string { return changes[row].Metric })
	t.AddRecordFields(func(row int) *results.Record { return changes[row].After })
	return t
}

func metricField() *filter.Field {
	f := &filter.Field{Name: "metric", Type: filter.Choice, Spellings: map[string]string{}}
	for _, key := range []string{results.MetricStatus, results.MetricBackend, results.MetricTensorCores} {
		f.Spellings[key] = key
	}
	for _, m := range []*metric{peak, workspace, duration} {
		f.Spellings[m.Name], f.Spellings[m.Key] = m.Key, m.Key
	}
	return f
}

func figureOf(c *results.Change, side *results.Record) (float64, bool) {
	if f := results.FigureNamed(c.Metric); f != nil {
		return f.Of(side)
	}
	return 0, false
}

// ratioOf is what a change is sorted by. One from 0 is above all others, and one of no figure has none.
func ratioOf(c *results.Change) (float64, bool) {
	if c.Ratio != nil {
		return *c.Ratio, true
	}
	return math.MaxFloat64, results.FigureNamed(c.Metric) != nil
}

// layerTable has a row for each layer of a model, and marks those in which the run fails.
func layerTable(layers []ModelLayer) *page.Table {
	t := &page.Table{ID: "layers", Title: "Layers", Length: len(layers), Example: "cliff=on peak>10GiB"}
	cells := func(cell func(*ModelLayer) string) func(row int) string {
		return func(row int) string { return cell(&layers[row]) }
	}
	addSize := func(heading string, field *filter.Field, size func(*ModelLayer) int64) {
		column := t.AddColumn(heading, page.Bytes, cells(func(l *ModelLayer) string { return units.Bytes(size(l)) }))
		column.SortBy(t.Length, func(row int) (float64, bool) { return float64(size(&layers[row])), true })
		field.Type = filter.Bytes
		t.AddField(field, cells(func(l *ModelLayer) string { return strconv.FormatInt(size(l), 10) }))
	}
	for row, l := range layers {
		if l.Failure != "" {
			t.Alarms = append(t.Alarms, row)
		}
	}
	t.AddColumn("layer", page.Prose, cells(func(l *ModelLayer) string { return l.Name }))
	t.AddField(&filter.Field{Name: "layer", Aliases: []string{"name"}, Type: filter.Names}, cells(withParents))
	if len(t.Alarms) > 0 {
		t.Hint = "The run fails in the marked row."
		t.AddColumn("failure", page.Word, cells(func(l *ModelLayer) string { return l.Failure }))
	}
	t.AddColumn("what", page.Prose, cells(func(l *ModelLayer) string { return l.What }))
	t.AddColumn("input", page.Word, cells(func(l *ModelLayer) string { return l.Input }))
	addSize("output", &filter.Field{Name: "output"}, func(l *ModelLayer) int64 { return l.Output })
	addSize("held", &filter.Field{Name: "held"}, func(l *ModelLayer) int64 { return l.Held })
	addSize("at the peak", &filter.Field{Name: "peak", Aliases: []string{"at_the_peak"}},
		func(l *ModelLayer) int64 { return l.AtPeak })
	algorithm := cells(func(l *ModelLayer) string { return l.Algorithm })
	t.AddColumn("algorithm", page.Word, algorithm)
	t.AddField(&filter.Field{Name: "algorithm", Type: filter.Algorithm}, algorithm).Several = true
	addFigureColumn(t, workspace, func(row int) *results.Record { return layers[row].Record })
	cliff := cells(func(l *ModelLayer) string { return l.Cliff })
	t.AddColumn("cliff", page.Word, cliff)
	sides := map[string]string{"on": "on", "near": "near"}
	t.AddField(&filter.Field{Name: "cliff", Type: filter.Choice, Spellings: sides}, cliff)
	t.AddColumn("line", page.Prose, cells(func(l *ModelLayer) string { return l.Where })).Detail = true
	t.AddColumn(explainHeading, page.Command, cells(func(l *ModelLayer) string { return l.Explain }))

	// A convolution's record has the memory and the status of the whole run, so only these are the layer's own.
	own := []string{"backend", "rule", "tensor_cores", workspace.Name}
	for _, f := range results.Fields() {
		if results.IsKey(f.Name, results.CaseKey) || slices.Contains(own, f.Name) {
			t.AddField(&f.Field, cells(func(l *ModelLayer) string {
				if l.Record == nil {
					return ""
				}
				return f.Of(l.Record)
			}))
		}
	}
	return t
}

// withParents is "up.0.conv, up, up.0", so that a filter finds a layer by any module that holds it.
func withParents(l *ModelLayer) string {
	names := []string{l.Name}
	for i, letter := range l.Name {
		if letter == '.' {
			names = append(names, l.Name[:i])
		}
	}
	return strings.Join(names, filter.NameSeparator)
}
