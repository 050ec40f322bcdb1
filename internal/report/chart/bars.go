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

// Bars adds a chart of horizontal bars.
func (f *Figure) Bars(b Bars) {
	const gap, badge = 10, 2*BadgeRadius + 4
	var labels, tags, values, remarks float64
	for _, bar := range b.Rows {
		labels, values = max(labels, Body.Width(bar.Label)), max(values, Strong.Width(bar.Value))
		remarks = max(remarks, Small.Width(bar.Remark))
		if bar.Tag != "" {
			tags = min(max(tags, Small.Width(bar.Tag)+gap), 130)
		}
	}
	labels, values, remarks = min(labels, 420-tags), min(values, 170), min(remarks, 190)
	area := canvas.Rect(Margin+labels+tags+gap, f.Y, 0, 0)
	area.W = Width - Margin - remarks - values - 2*gap - area.X
	if slices.ContainsFunc(b.Rows, func(bar Bar) bool { return bar.Badge > 0 }) {
		area.W -= badge
	}
	if len(b.Limits) > 0 {
		area.Y += 18
	}
	step := min(max(260/float64(len(b.Rows)+1), 20), 40)
	tops := make([]float64, len(b.Rows))
	for i, bar := range b.Rows {
		if i > 0 && !bar.Joined && i+1 < len(b.Rows) && b.Rows[i+1].Joined {
			area.H += 8
		}
		tops[i], area.H = area.Y+area.H, area.H+step
	}
	x := func(value float64) float64 { return area.X + b.Scale.At(value)*area.W }
	for _, tick := range b.Scale.Ticks {
		f.Fill(canvas.Rect(x(tick.Value)-0.5, area.Y, 1, area.H), Grid)
	}
	for i, bar := range b.Rows {
		middle, sum := tops[i]+step/2, 0.0
		f.Text(canvas.Pt(area.X-gap-tags, middle), canvas.Right, Body, Body.ClipMiddle(bar.Label, labels))
		f.Text(canvas.Pt(area.X-gap, middle), canvas.Right, Small, Small.ClipMiddle(bar.Tag, tags-gap+0.1))
		f.Fill(canvas.Rect(area.X, middle-0.5, area.W, 1), Tint(Grid, 0.7)) // It leads the eye to the value.
		for _, segment := range bar.Segments {
			left := x(sum)
			sum += segment.Value
			f.Fill(canvas.Rect(left, middle-0.34*step, x(sum)-left, 0.68*step), segment.Color)
		}
		right := Width - Margin - remarks - gap
		f.Text(canvas.Pt(right, middle), canvas.Right, Strong, Strong.Clip(bar.Value, values))
		font := Small
		if bar.Alarm {
			font.Color = canvas.Mix(Vermilion, Ink, 0.2)
		}
		f.Text(canvas.Pt(right+gap, middle), canvas.Left, font, font.Clip(bar.Remark, remarks))
		if bar.Badge > 0 {
			f.Badge(canvas.Pt(area.Right()+badge/2+2, middle), bar.Badge, Ink)
		}
		if bar.ID >= 0 {
			f.Spots = append(f.Spots, canvas.Spot{Box: canvas.Rect(Margin, tops[i], Inner, step), ID: bar.ID})
		}
	}
	for _, limit := range b.Limits {
		f.Line(LimitPen, canvas.Pt(x(limit.Value), area.Y-3), canvas.Pt(x(limit.Value), area.Bottom()))
		label, at := Small.Clip(limit.Label, 260), canvas.Pt(x(limit.Value), area.Y-11)
		if box := Small.Place(at, canvas.Center, label); f.Free(box.Grow(2)) && box.X > 0 && box.Right() < Width {
			f.Text(at, canvas.Center, Small.In(Ink), label)
		}
	}
	f.Fill(canvas.Rect(area.X, area.Bottom(), area.W, 1), Faint)
	if b.Scale.Log {
		b.Title += " (log scale)"
	}
	f.XAxis(area, b.Scale, b.Title)
	f.Y = area.Bottom() + XAxisHeight + 4
}
