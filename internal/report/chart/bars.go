package chart

import (
	"slices"

	"github.com/convcliff/convcliff/internal/report/canvas"
)

// A Segment is one part of a stacked bar.
type Segment struct {
	Value float64
	Color canvas.Color
}

// A Bar is one row: its label, the bar, then its value and a remark.
type Bar struct {
	ID                   int // of its spot; below 0 for none
	Label, Value, Remark string
	Tag                  string // a short second label, next to the bar
	Segments             []Segment
	Badge                int  // the number of a note, or 0
	Alarm                bool // the remark is bad news
	Joined               bool // it belongs with the row above
}

// Bars is a chart of horizontal bars, which leaves room for long labels.
type Bars struct {
	Rows   []Bar
	Scale  Scale
	Title  string // of the scale
	Limits []Tick
}

// A barLayout is where the parts of each row go.
type barLayout struct {
	area canvas.Box // of the bars
	// The room for each kind of text.
	labels, tags, values, remarks float64
	// A row is step high, and its bar's middle is drop below its top.
	step, drop, thickness float64
}

const barGap, badgeRoom = 10, 2*BadgeRadius + 4

// layOutBars puts a row's texts beside its bar or, in a narrow figure, above and below it.
func (f *Figure) layOutBars(b Bars) (l barLayout) {
	for _, bar := range b.Rows {
		l.labels = max(l.labels, Body.Width(bar.Label))
		l.values = min(max(l.values, Strong.Width(bar.Value)), 170)
		l.remarks = max(l.remarks, Small.Width(bar.Remark))
		if bar.Tag != "" {
			l.tags = min(max(l.tags, Small.Width(bar.Tag)+barGap), 130)
		}
	}
	if f.IsNarrow() {
		l.step, l.drop, l.thickness = 30, 7, 13
		l.area = canvas.Rect(f.Margin+l.tags, f.Y, f.Inner()-l.tags-l.values-barGap, 0)
	} else {
		l.labels, l.remarks = min(l.labels, 420-l.tags), min(l.remarks, 230)
		l.step = min(max(260/float64(len(b.Rows)+1), 20), 40)
		l.drop, l.thickness = l.step/2, 0.68*l.step
		l.area = canvas.Rect(f.Margin+l.labels+l.tags+barGap, f.Y, 0, 0)
		l.area.W = f.W - f.Margin - l.remarks - l.values - 2*barGap - l.area.X
	}
	if slices.ContainsFunc(b.Rows, func(bar Bar) bool { return bar.Badge > 0 }) {
		l.area.W -= badgeRoom
	}
	if len(b.Limits) > 0 {
		l.area.Y += 18
	}
	return l
}

// Bars adds a chart of horizontal bars.
func (f *Figure) Bars(b Bars) {
	const labelHeight = 19
	l := f.layOutBars(b)
	area := &l.area
	tops := make([]float64, len(b.Rows))
	for i, bar := range b.Rows {
		if i > 0 && !bar.Joined && i+1 < len(b.Rows) && b.Rows[i+1].Joined {
			area.H += 8
		}
		if f.IsNarrow() && bar.Label != "" {
			area.H += labelHeight
		}
		tops[i] = area.Bottom()
		area.H += l.step
	}
	x := func(value float64) float64 { return area.X + b.Scale.At(value)*area.W }
	for _, tick := range b.Scale.Ticks {
		f.Fill(canvas.Rect(x(tick.Value)-0.5, area.Y, 1, area.H), Grid)
	}
	for i, bar := range b.Rows {
		middle, sum := tops[i]+l.drop, 0.0
		f.Fill(canvas.Rect(area.X, middle-0.5, area.W, 1), Tint(Grid, 0.7)) // It leads the eye to the value.
		for _, segment := range bar.Segments {
			left := x(sum)
			sum += segment.Value
			f.Fill(canvas.Rect(left, middle-l.thickness/2, x(sum)-left, l.thickness), segment.Color)
		}
		f.writeBarTexts(l, bar, middle)
		if bar.ID >= 0 {
			f.Spots = append(f.Spots, canvas.Spot{Box: canvas.Rect(f.Margin, tops[i], f.Inner(), l.step), ID: bar.ID})
		}
	}
	for _, limit := range b.Limits {
		stretches := [][]canvas.Point{{canvas.Pt(x(limit.Value), area.Y-3), canvas.Pt(x(limit.Value), area.Bottom())}}
		if f.IsNarrow() { // It crosses the bars, and not the texts between them.
			stretches = nil
			for _, top := range tops {
				stretches = append(stretches, []canvas.Point{canvas.Pt(x(limit.Value), top-1), canvas.Pt(x(limit.Value), top+15)})
			}
		}
		f.Lines(LimitPen, stretches)
		label, at := Small.Clip(limit.Label, 260), canvas.Pt(x(limit.Value), area.Y-11)
		if box := Small.Place(at, canvas.Center, label); f.Free(box.Grow(2)) && box.X > 0 && box.Right() < f.W {
			f.Text(at, canvas.Center, Small.In(Ink), label)
		}
	}
	f.Fill(canvas.Rect(area.X, area.Bottom(), area.W, 1), Faint)
	if b.Scale.Log {
		b.Title += " (log scale)"
	}
	f.XAxis(*area, b.Scale, b.Title)
	f.Y = area.Bottom() + XAxisHeight + 4
}

func (f *Figure) writeBarTexts(l barLayout, bar Bar, middle float64) {
	remark := Small
	if bar.Alarm {
		remark.Color = canvas.Mix(Vermilion, Ink, 0.2)
	}
	right := f.W - f.Margin
	if f.IsNarrow() {
		f.Text(canvas.Pt(f.Margin, middle-16), canvas.Left, Body, Body.ClipMiddle(bar.Label, f.Inner()))
		f.Text(canvas.Pt(l.area.X, middle+14), canvas.Left, remark, remark.Clip(bar.Remark, right-l.area.X))
	} else {
		right -= l.remarks + barGap
		f.Text(canvas.Pt(l.area.X-barGap-l.tags, middle), canvas.Right, Body, Body.ClipMiddle(bar.Label, l.labels))
		f.Text(canvas.Pt(right+barGap, middle), canvas.Left, remark, remark.Clip(bar.Remark, l.remarks))
	}
	f.Text(canvas.Pt(l.area.X-barGap, middle), canvas.Right, Small, Small.ClipMiddle(bar.Tag, l.tags-barGap+0.1))
	f.Text(canvas.Pt(right, middle), canvas.Right, Strong, Strong.Clip(bar.Value, l.values))
	if bar.Badge > 0 {
		f.Badge(canvas.Pt(l.area.Right()+badgeRoom/2+2, middle), bar.Badge, Ink)
	}
}
