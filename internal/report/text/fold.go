package text

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// addRows adds the table of some records, whose first columns are keys, and why any of them failed.
// Its short forms fold each run of alike rows into one, and at last have only the highest peaks.
func addRows(d *doc.Document, t *doc.Table, records []results.Record, keys []string) {
	with := func(t *doc.Table, notes ...string) *doc.Document {
		t.Narrow = narrow(t, len(keys))
		return doc.Build(func(d *doc.Document) {
			d.Table(t)
			d.Gap()
			d.List(notes...)
		})
	}
	failures := footnotes(records, keys)
	whole := with(t, failures...)
	if len(records) > LongestTable { // Only --all prints so many.
		d.Append(whole)
		return
	}
	table := results.TableOf(records)
	rest := fmt.Sprintf("--all prints all %d", len(records))
	if len(failures) > 0 {
		rest += fmt.Sprintf(" (%s), with reasons", statuses(table))
	}
	folded := func(short *doc.Table) *doc.Document {
		if len(short.Rows) < len(t.Rows) {
			return with(short, "Alike rows are folded; "+rest+".")
		}
		return whole
	}
	engines := fold(t, records, table.Cliffs(), len(keys), true)
	paths := joinReleases(fold(t, records, table.Cliffs(), len(keys), false), keys)
	byEngine, byPath := folded(joinReleases(engines, keys)), folded(paths)
	highest := func(most int) *doc.Document {
		if len(paths.Rows) <= most {
			return byPath
		}
		rows := table.Highest(most)
		slices.Sort(rows)
		short := &doc.Table{Columns: t.Columns, Shorten: t.Shorten}
		short.Rows = each.Map(rows, func(row int) []string { return t.Rows[row] })
		return with(short, fmt.Sprintf("Those are the %d highest peaks; %s.", most, rest))
	}
	d.Part(whole, folded(engines), byEngine, byPath, byPath, highest(16), highest(12), highest(5))
}

// narrow returns a table of records with fewer and shorter columns. The algorithm's cell tells of tensor cores.
// The columns that say least are the first to go, and no key goes that is needed to tell two rows apart.
func narrow(t *doc.Table, keys int) *doc.Table {
	column := func(name string) int {
		return slices.IndexFunc(t.Columns, func(c doc.Column) bool { return c.Name == name })
	}
	algorithm, cores, workspace, peak := column("algorithm"), column("tensor cores"), column("workspace"), column("peak")
	short := &doc.Table{Columns: slices.Clone(t.Columns), Shorten: t.Shorten, Drop: []string{"evidence"}}
	for _, row := range t.Rows {
		row = slices.Clone(row)
		row[algorithm] = results.EngineOf(row[algorithm]) +
			phrase.Either(row[cores] == "no" || row[cores] == "partly", ", "+row[cores]+" tensor cores", "")
		row[workspace], row[peak] = rounded(row[workspace]), rounded(row[peak])
		short.Add(row...)
	}
	if keys > 3 {
		for i, c := range short.Columns[:keys] {
			short.Columns[i].Name = strings.TrimSuffix(c.Name, "_channels")
		}
	}
	if column("size") >= 0 { // A size shows its dimensions.
		short.Drop = append(short.Drop, "dims")
	}
	if !slices.ContainsFunc(t.Rows, func(row []string) bool { return row[column("status")] != string(results.OK) }) {
		short.Drop = append(short.Drop, "status")
	}
	short.Drop = slices.Concat(short.Drop, spareKeys(short, keys), []string{"workspace", "in the log", "algorithm"})
	return short.Without("backend", "tensor cores")
}

// spareKeys names the keys that can all be left out with the rows still told apart, starting from the last.
func spareKeys(t *doc.Table, keys int) (spare []string) {
	distinct := func() int {
		return len(each.Distinct(t.Rows, func(row []string) (text string) {
			for i, cell := range row[:keys] {
				text += phrase.Either(slices.Contains(spare, t.Columns[i].Name), "", cell) + "\n"
			}
			return text
		}))
	}
	all := distinct()
	for key := keys - 1; key > 0; key-- {
		if spare = append(spare, t.Columns[key].Name); distinct() < all {
			spare = spare[:len(spare)-1]
		}
	}
	return spare
}

// fold joins each run of rows that differ only in one key and in their figures. A cliff's two sides stay as they are.
// Unless byEngine is set, a run may have several of cuDNN's engines.
func fold(t *doc.Table, records []results.Record, cliffs results.CliffList, keys int, byEngine bool) *doc.Table {
	const shortestRun = 3
	isSide := map[int]bool{}
	for i := range cliffs.Len() {
		before, after := cliffs.Rows(i)
		isSide[before], isSide[after] = true, true
	}
	folded := &doc.Table{Columns: t.Columns, Shorten: t.Shorten}
	for first := 0; first < len(records); {
		end := first + 1
		for end < len(records) && !isSide[first] && !isSide[end] &&
			areAlike(&records[first], &records[end], byEngine) && foldKeys(t.Rows[first:end+1], keys) != nil {
			end++
		}
		if end-first < shortestRun {
			folded.Add(t.Rows[first]...)
			first++
			continue
		}
		folded.Add(foldRun(t, records, first, end, keys)...)
		first = end
	}
	return folded
}

// joinReleases joins a case's rows under successive releases that give it the same engine and figures. Two
// become "2.9.0,2.9.1", and more "2.0.1…2.6.0".
func joinReleases(t *doc.Table, keys []string) *doc.Table {
	at := slices.IndexFunc(keys, func(key string) bool { return key == "torch" || key == "cudnn" })
	if at < 0 {
		return t
	}
	algorithm := slices.Index(t.Columns, doc.Column{Name: "algorithm"})
	joined, latest := &doc.Table{Columns: t.Columns, Shorten: t.Shorten}, map[string][]string{}
	for _, row := range each.Map(t.Rows, slices.Clone) {
		row[algorithm] = results.EngineOf(row[algorithm])
		others := fmt.Sprintf("%q%q", row[:at], row[at+1:len(keys)])
		if before := latest[others]; before == nil || !slices.Equal(before[len(keys):], row[len(keys):]) {
			latest[others] = row
			joined.Add(row...)
		} else if end := strings.IndexAny(before[at], ",…"); end < 0 {
			before[at] += "," + row[at]
		} else {
			before[at] = before[at][:end] + "…" + row[at]
		}
	}
	return joined
}

// areAlike reports whether two records take the same path, and are known in the same way.
func areAlike(a, b *results.Record, byEngine bool) bool {
	path := func(r *results.Record) string {
		text := fmt.Sprintln(r.Status, r.Backend, r.Evidence, r.PeakIs, r.RuleID(), r.Faults,
			r.HasTensorCores(), r.LacksTensorCores(), r.WorkspaceBytes == nil, r.PeakBytes == nil, r.Time == nil)
		engines := r.Engine()
		for _, step := range r.Steps {
			engines += " " + results.EngineOf(step.Algorithm)
		}
		return text + phrase.Either(byEngine, engines, "")
	}
	return a.Logged == nil && b.Logged == nil && a.Name == b.Name && path(a) == path(b)
}

// foldKeys returns the keys' cells for some rows, or nil unless just one key varies and can be written as a range.
func foldKeys(rows [][]string, keys int) []string {
	cells, varying := slices.Clone(rows[0][:keys]), 0
	for key := range keys {
		values := columnOf(rows, key)
		if isConstant(values) {
			continue
		}
		varying++
		if cells[key] = keyRange(values); cells[key] == "" {
			return nil
		}
	}
	if varying != 1 {
		return nil
	}
	return cells
}

func columnOf(rows [][]string, column int) []string {
	return each.Map(rows, func(row []string) string { return row[column] })
}

func isConstant(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != cells[0] })
}

// keyRange spells numbers or shapes as a sweep's flags do: "32..56", "32..128:16", "16..512:pow2" or "350..361x370".
// It is "" for values that no range gives.
func keyRange(values []string) string {
	shapes := make([][]string, len(values))
	for i, value := range values {
		if shapes[i] = strings.Split(value, "x"); len(shapes[i]) != len(shapes[0]) {
			return ""
		}
	}
	parts := slices.Clone(shapes[0])
	for dim := range parts {
		if lengths := columnOf(shapes, dim); !isConstant(lengths) {
			if parts[dim] = numberRange(lengths); parts[dim] == "" {
				return ""
			}
		}
	}
	return strings.Join(parts, "x")
}

func numberRange(texts []string) string {
	numbers := make([]int64, len(texts))
	isEven, doubles := true, true
	for i, text := range texts {
		var err error
		if numbers[i], err = strconv.ParseInt(text, 10, 64); err != nil || i > 0 && numbers[i] <= numbers[i-1] {
			return ""
		}
		if i > 0 {
			isEven = isEven && numbers[i]-numbers[i-1] == numbers[1]-numbers[0]
			doubles = doubles && numbers[i] == 2*numbers[i-1] && numbers[i]&(numbers[i]-1) == 0
		}
	}
	span, step := texts[0]+".."+texts[len(texts)-1], numbers[1]-numbers[0]
	switch {
	case isEven:
		return span + phrase.Either(step == 1, "", fmt.Sprint(":", step))
	case doubles:
		return span + ":pow2"
	}
	return ""
}

// foldRun returns one row for the alike rows from first to before end, with the range of each figure.
func foldRun(t *doc.Table, records []results.Record, first, end, keys int) []string {
	rows := t.Rows[first:end]
	cells := append(foldKeys(rows, keys), rows[0][keys:]...)
	var workspaces, peaks []int64
	var times []float64
	for i := first; i < end; i++ {
		r := &records[i]
		low, high := r.PeakRange()
		peaks = append(peaks, low, high)
		if r.WorkspaceBytes != nil {
			workspaces = append(workspaces, *r.WorkspaceBytes)
		}
		if r.Time != nil {
			times = append(times, r.Time.MedianMS)
		}
	}
	for i := keys; i < len(cells); i++ {
		if isConstant(columnOf(rows, i)) {
			continue
		}
		switch t.Columns[i].Name {
		case "algorithm":
			engine := results.EngineOf(cells[i])
			differs := func(row []string) bool { return results.EngineOf(row[i]) != engine }
			cells[i] = phrase.Either(slices.ContainsFunc(rows, differs), "several", engine)
		case "workspace":
			cells[i] = sizeRange(workspaces)
		case "peak":
			cells[i] = phrase.Either(records[first].PeakIs == results.PeakAtLeast, "≥ ", "") + sizeRange(peaks)
		case "time":
			cells[i] = fmt.Sprintf("%.3f–%.3f ms", slices.Min(times), slices.Max(times))
		default:
			cells[i] = "varies"
		}
	}
	return cells
}

// sizeRange spells the least and the greatest of some sizes: "8.16 GiB to 11.22 GiB".
func sizeRange(sizes []int64) string {
	return units.Bytes(slices.Min(sizes)) + " to " + units.Bytes(slices.Max(sizes))
}

var longDecimal = regexp.MustCompile(`\d\d+\.\d+`)

// rounded shortens a range of sizes, with its ends to three digits: "8.16–11.2 GiB". Any other cell stays as it is.
func rounded(cell string) string {
	low, high, isRange := strings.Cut(cell, " to ")
	if !isRange {
		return cell
	}
	_, unit, _ := strings.Cut(high, " ")
	cell = strings.TrimSuffix(low, " "+unit) + "–" + high
	return longDecimal.ReplaceAllStringFunc(cell, func(number string) string {
		n, _ := strconv.ParseFloat(number, 64) // The pattern matches only numbers.
		return fmt.Sprintf(phrase.Either(n >= 100, "%.0f", "%.1f"), n)
	})
}
