package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unique"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/timeline/heading"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A memoryLog is a CSV file from nvidia-smi or a script. It is read whole before
// it is drawn, since its units and its cards may show only in its figures.
type memoryLog struct {
	header    []string
	separator rune
	fromSMI   bool

	time *column
	// used has one column, or one for each card. totals may have fewer.
	used, totals []*column
	// These tell the rows' cards apart. Each may be nil.
	index, id, name, process *column

	// restarts are the rows that follow a header and go back in time, as in files that were joined.
	restarts []int
}

func (c *collector) readLog(table *input.CSV) error {
	log, err := c.newLog(table)
	if err != nil {
		return c.errorAt(table.HeaderLine, err)
	}
	if err := c.readLogRows(log, table); err != nil {
		return err
	}
	if log.rows() == 0 {
		return nil
	}
	if !slices.ContainsFunc(log.used, (*column).hasReading) {
		return usererr.Errorf("%s holds no samples: %q has no figure in any row", c.file, log.used[0].name)
	}
	assumed, err := settleSizes(slices.Concat(log.used, log.totals))
	if err != nil {
		return c.errorAt(table.HeaderLine, err)
	}
	if ofTime := log.time.settleTime(); ofTime != "" {
		assumed = append(assumed, ofTime)
	}
	cards, ofCards := log.cards()
	if ofCards != "" {
		assumed = append(assumed, ofCards)
	}
	for _, text := range assumed {
		c.warnf("%s", text)
	}
	return c.addLog(log, cards, assumed)
}

func (l *memoryLog) rows() int { return len(l.time.values) }

func (c *column) hasReading() bool {
	return slices.ContainsFunc(c.values, func(value float64) bool { return !math.IsNaN(value) })
}

// newLog chooses the columns.
func (c *collector) newLog(table *input.CSV) (*memoryLog, error) {
	l := &memoryLog{header: table.Header, separator: table.Separator}
	l.fromSMI = slices.ContainsFunc(table.Header, heading.IsSMI)
	byRole := map[heading.Role][]*column{}
	for place, name := range table.Header {
		one := &column{Heading: heading.Read(name), name: phrase.Clip(name), place: place}
		byRole[one.Role] = append(byRole[one.Role], one)
	}
	best := func(role heading.Role) *column {
		if len(byRole[role]) == 0 {
			return nil
		}
		return slices.MaxFunc(byRole[role], byClarity)
	}
	l.time = best(heading.Time)
	l.index, l.id = best(heading.CardIndex), best(heading.CardID)
	l.name, l.process = best(heading.CardName), best(heading.Process)
	switch {
	case l.time == nil && l.fromSMI:
		return nil, errors.New("the log has no times; add timestamp to nvidia-smi's --query-gpu")
	case l.time == nil:
		return nil, errors.New("the log has no column of time, such as time_s, time_ms or timestamp")
	}
	l.used, l.totals = bestForEachCard(byRole[heading.UsedMemory]), bestForEachCard(byRole[heading.TotalMemory])
	for _, other := range byRole[heading.UsedMemory] {
		if !slices.Contains(l.used, other) {
			c.warnf("%q is drawn, and %q is passed over", l.used[0].name, other.name)
			break
		}
	}
	return l, nil
}

// byClarity puts a heading that says more after one that says less.
func byClarity(a, b *column) int {
	clarity := func(c *column) (points int) {
		if c.OfGPU || heading.IsSMI(c.name) {
			points += 2
		}
		if c.Unit != "" {
			points++
		}
		return points
	}
	return clarity(a) - clarity(b)
}

// bestForEachCard keeps one column for each card that the headings number, or else one in all.
func bestForEachCard(columns []*column) (kept []*column) {
	numbered := slices.ContainsFunc(columns, func(c *column) bool { return c.Card >= 0 })
	for _, c := range columns {
		rival := slices.IndexFunc(kept, func(other *column) bool { return other.Card == c.Card })
		switch {
		case numbered && c.Card < 0:
		case rival < 0:
			kept = append(kept, c)
		case byClarity(c, kept[rival]) > 0:
			kept[rival] = c
		}
	}
	return kept
}

func (c *collector) readLogRows(l *memoryLog, table *input.CSV) error {
	afterHeader, lastCellAbove := false, ""
	return c.readRows(table, func(row input.Row) error {
		if slices.Equal(row.Cells, l.header) { // nvidia-smi in a shell's loop prints it each time.
			afterHeader = true
			return nil
		}
		lastCell := row.Cells[len(row.Cells)-1]
		if !row.Ended && c.rows > 0 && l.isCut(len(row.Cells)-1, lastCell, lastCellAbove) {
			return errCut
		} else if err := l.add(row.Cells); err != nil {
			return err
		}
		if afterHeader && c.rows > 0 && l.time.values[c.rows] < l.time.values[c.rows-1] {
			l.restarts = append(l.restarts, c.rows)
		}
		afterHeader, lastCellAbove, c.rows = false, lastCell, c.rows+1
		return nil
	})
}

// isCut reports whether the last cell of a row with no line end shows that it was cut short. Scripts and
// editors often leave out the last line end, so a reading that is merely shorter than the one above is whole.
func (l *memoryLog) isCut(place int, cell, above string) bool {
	hasUnit := func(cell string) bool { return strings.TrimRightFunc(cell, unicode.IsLetter) != cell }
	isReading := slices.ContainsFunc(l.used, func(c *column) bool { return c.place == place })
	switch {
	case !l.reads(place) || cell == above:
		return false
	case isReading && hasUnit(above) && !hasUnit(cell) && !noValue.MatchString(above):
		return !noValue.MatchString(cell) || cell == ""
	}
	return strings.HasPrefix(above, cell) && (!isReading || l.fromSMI)
}

func (l *memoryLog) textColumns() []*column {
	return slices.DeleteFunc([]*column{l.index, l.id, l.name, l.process}, func(c *column) bool { return c == nil })
}

// reads reports whether the cells at a place in the rows are needed.
func (l *memoryLog) reads(place int) bool {
	all := slices.Concat([]*column{l.time}, l.used, l.totals, l.textColumns())
	return slices.ContainsFunc(all, func(c *column) bool { return c.place == place })
}

// add takes all of a row, or none of it.
func (l *memoryLog) add(cells []string) error {
	if err := checkCells(cells, len(l.header), l.reads); err != nil {
		return err
	}
	at, err := l.time.time(cells[l.time.place], l.separator)
	if err != nil {
		return err
	}
	sizes := slices.Concat(l.used, l.totals)
	values := make([]float64, len(sizes))
	for i, c := range sizes {
		if values[i], err = c.number(cells[c.place], heading.SizeUnits, l.separator); err != nil {
			return err
		}
	}
	l.time.values = append(l.time.values, at)
	for i, c := range sizes {
		c.values = append(c.values, values[i])
	}
	for _, c := range l.textColumns() {
		text := phrase.Printable(phrase.Clip(cells[c.place]))
		if strings.HasPrefix(text, "[") { // "[N/A]"
			text = ""
		}
		c.texts = append(c.texts, unique.Make(text).Value()) // A copy, which does not hold on to its line.
	}
	return nil
}

// addLog makes the series. cards has the number of each row's card.
func (c *collector) addLog(l *memoryLog, cards []int, assumed []string) error {
	if l.time.highest() > mostMS {
		return usererr.Errorf("%s: the times in %q span more than 300 years", c.file, l.time.name)
	}
	missing, part := 0, 0
	for row, at := range l.time.values {
		if part < len(l.restarts) && row == l.restarts[part] {
			part++
		}
		track := Track{GPU: cards[row], UUID: l.id.text(row), Name: l.name.text(row)}
		if len(l.restarts) > 0 {
			track.Started = fmt.Sprintf("part %d", part+1)
		}
		if l.process != nil {
			track.Run = "process " + l.process.text(row)
		}
		for _, used := range l.used {
			bytes, total := used.values[row], l.total(used, row)
			switch {
			case math.IsNaN(bytes):
				missing++
				continue
			case bytes > mostBytes || total > mostBytes || total > 0 && bytes > total:
				return usererr.Errorf("%s: %q is more than the card holds, %s into the log; is its unit right?",
					c.file, used.name, Span(at))
			}
			if used.Card >= 0 {
				track.GPU = used.Card
			}
			track.TotalBytes = int64(total)
			series := c.add(Sample{Point{TimeMS: at, UsedBytes: int64(bytes)}, track})
			series.Foreign, series.Assumed = true, assumed
		}
	}
	if missing > 0 {
		c.warnf("%d of its %d readings have no figure, and were left out", missing, l.rows()*len(l.used))
	}
	c.warnOfOrder()
	slices.SortStableFunc(c.series, func(a, b Series) int { return a.GPU - b.GPU })
	return nil
}

// total returns the capacity that goes with a reading, or 0.
func (l *memoryLog) total(used *column, row int) float64 {
	for _, c := range l.totals {
		// Beside a column for each card, one total may be that of them all.
		ofThisCard := c.Card == used.Card || len(l.used) == 1
		if ofThisCard && !math.IsNaN(c.values[row]) {
			return c.values[row]
		}
	}
	return 0
}

// warnOfOrder names what may be several cards or runs drawn as one line.
func (c *collector) warnOfOrder() {
	goesBack, clashes := false, false
	for _, s := range c.series {
		for i := 1; i < len(s.Points); i++ {
			order := cmp.Compare(s.Points[i].TimeMS, s.Points[i-1].TimeMS)
			goesBack = goesBack || order < 0
			clashes = clashes || order == 0 && s.Points[i] != s.Points[i-1]
		}
	}
	if goesBack {
		c.warnf("the time goes back, so the rows were sorted; if they are of several runs, give each its own file")
	}
	if clashes {
		c.warnf("different readings have the same time, and are drawn as one card's; " +
			"if they are of several, add a column called gpu")
	}
}
