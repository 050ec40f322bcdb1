package plot

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/results"
)

const (
	mostHistoryRows    = 40
	mostHistoryColumns = 14
)

// historyChart follows cases through versions: as lines if they are few, else as
// a table with a row for each, in which a cell's colour is the change from the last version.
func (v *view) historyChart(r request) (*canvas.Canvas, error) {
	r.x = cmp.Or(r.x, v.versionAxis(r.by...))
	if r.x == nil {
		return nil, input.Errorf("a history needs three or more versions of torch or cudnn, or another key as x")
	}
	dims := v.others(r.x)
	cases := groupAsListed(v.rows, dims)
	if len(cases) <= 3 || r.by != nil || len(r.x.Values) > mostHistoryColumns {
		return v.lineChart(r)
	}
	m := r.metric()
	for _, rows := range cases {
		sortAlong(rows, r.x)
	}
	upset := func(rows []int) (score float64) {
		for i := 1; i < len(rows); i++ {
			a, b := &v.records[rows[i-1]], &v.records[rows[i]]
			shift := v.shift(m, a, b)
			score += max(shift, -shift/2)
			if a.Status != b.Status || a.Backend != b.Backend || a.Get("tensor_cores") != b.Get("tensor_cores") {
				score++
			}
		}
		return score
	}
	var omitted []string
	if len(cases) > mostHistoryRows {
		omitted = []string{fmt.Sprintf("Shown: the %d of %s that change most; --where picks others.",
			mostHistoryRows, phrase.Count(len(cases), "case"))}
		cases = best(cases, mostHistoryRows, upset)
	}
	var marks []*mark
	labels := 0.0
	for _, rows := range cases {
		marks = append(marks, v.marksAlong(rows, r.x, v.label(rows[0], dims), chart.Ink)...)
		labels = max(labels, chart.Small.Width(v.label(rows[0], dims)))
	}
	notes, unexplained := annotate(marks, mostNotes)

	f := chart.New(v.title(r, nil, m.Title+" by "+v.axisTitle(r.x)+" version"), v.subject())
	f.Legend(
		chart.FillKey(strings.ToLower(m.Title)+" above the column before", shiftColor(0.6), canvas.Color{}),
		chart.FillKey("below it", shiftColor(-0.6), canvas.Color{}),
		chart.FillKey("no tensor cores", chart.White, chart.Faint))
	const height = 20
	columns := float64(len(r.x.Values))
	labels = min(labels, 440, chart.Inner-10-52*columns)
	left, width := chart.Margin+labels+10, min((chart.Inner-labels-10)/columns, 170)
	for i, value := range r.x.Values {
		heading := name(r.x.Key, value)
		if chart.SmallBold.Width(heading) > width-6 {
			heading = heading[strings.LastIndexAny(heading, " =")+1:]
		}
		f.Text(canvas.Pt(left+width*(float64(i)+0.5), f.Y+height/2), canvas.Center,
			chart.SmallBold, chart.SmallBold.Clip(heading, width-4))
	}
	badges := map[int]int{}
	for _, c := range marks {
		if c.note != nil {
			badges[c.after] = c.note.number
		}
	}
	for _, rows := range cases {
		f.Y += height
		f.Text(canvas.Pt(left-10, f.Y+height/2), canvas.Right, chart.Small.In(chart.Ink),
			chart.Small.ClipMiddle(v.label(rows[0], dims), labels))
		for i, row := range rows {
			cell := canvas.Rect(left+width*float64(r.x.At[row]), f.Y, width, height).Grow(-1)
			v.drawHistoryCell(f, cell, m, row, v.shift(m, &v.records[rows[max(i-1, 0)]], &v.records[row]), badges[row])
		}
	}
	f.Y += height + 12
	return f.Finish(v.caption(append(omitted, writeNotes(f, notes, unexplained)...)...)...), nil
}

// shift is log2 of b's figure over a's, within ±4. It is 0 where they cannot be compared, or differ by less than 1%.
func (v *view) shift(m *metric, a, b *results.Record) float64 {
	x, knownA := m.Of(a)
	y, knownB := m.Of(b)
	if !knownA || !knownB || m.IsLowerBound(a) != m.IsLowerBound(b) || math.Abs(y-x) <= x/100 {
		return 0
	}
	return min(max(math.Log2(y/x), -4), 4)
}

func shiftColor(shift float64) canvas.Color {
	strength := min(0.18+0.45*math.Abs(shift), 0.75)
	switch {
	case shift > 0:
		return chart.Tint(chart.Vermilion, strength)
	case shift < 0:
		return chart.Tint(chart.Sky, strength+0.1)
	}
	return chart.Tint(chart.Muted, 0.07)
}

func (v *view) drawHistoryCell(f *chart.Figure, cell canvas.Box, m *metric, row int, shift float64, badge int) {
	r, fill := &v.records[row], shiftColor(shift)
	f.Fill(cell, fill)
	f.Spots = append(f.Spots, canvas.Spot{Box: cell, ID: row})
	if r.LacksTensorCores() {
		f.Hatch(canvas.Mix(fill, chart.Ink, 0.3), cell)
	}
	if badge > 0 && cell.W >= 72 {
		f.Badge(canvas.Pt(cell.X+chart.BadgeRadius+1, cell.Center().Y), badge, chart.Ink)
		cell.X, cell.W = cell.X+2*chart.BadgeRadius+2, cell.W-2*chart.BadgeRadius-2
	}
	font, texts := chart.Small.In(chart.Ink), []string{"unknown", "?"}
	if value, known := m.Of(r); known {
		texts = []string{m.spell(r), m.unit.Spell(value)}
		if m.IsLowerBound(r) {
			texts[1] = "≥" + texts[1]
		}
	}
	if r.Status != results.OK {
		font, texts = chart.SmallBold, []string{texts[0] + ", " + string(r.Status), words.Status(r.Status), string(r.Status)}
	}
	text := font.Clip(texts[len(texts)-1], cell.W-2)
	for i := len(texts) - 1; i >= 0 && font.Width(texts[i]) <= cell.W-8; i-- {
		text = texts[i]
	}
	f.Fill(f.Text(canvas.Pt(cell.Right()-min(6, (cell.W-font.Width(text))/2), cell.Center().Y),
		canvas.Right, font, text).Grow(1), fill)
}
