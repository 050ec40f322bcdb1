package canvas

import (
	"bytes"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestTextFitsItsWidth(t *testing.T) {
	f := Font{Size: 10}
	width := f.Width("one two three")
	for _, c := range []struct{ got, want []string }{
		{f.Wrap("one two three  one\ntwo", width, 9), []string{"one two three", "one two"}},
		{f.Wrap("e\u0301\x1b", width, 1), []string{"\u00e9"}},
		{f.Wrap(strings.Repeat("0", 25), f.Width("0")*10.5, 9), []string{"0000000000", "0000000000", "00000"}},
		{f.Wrap("one two three one two three one", width, 2), []string{"one two three", "one two thr…"}},
		{[]string{f.Clip("one two three", width), f.Clip("one", 1), f.ClipMiddle("one two three four five", width)}, []string{"one two three", "", "one t…r five"}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestPointsThatAreNotFiniteAreDropped(t *testing.T) {
	c := Canvas{W: 20, H: 20}
	red := RGB(0xff0000)
	for _, bad := range []float64{math.NaN(), math.Inf(1), -1e300} {
		c.Line(Pen{Color: red, Width: 1, Dash: []float64{1, 1}}, Pt(0, 0), Pt(bad, 1))
		c.Circle(Pt(bad, 1), 3, red, Pen{})
		c.Hatch(red, Rect(0, 0, bad, 1))
		c.Fill(Rect(0, 0, bad, 1), red)
	}
	c.Fill(Rect(5, 5, 5, 5), red)
	var out bytes.Buffer
	if err := c.WritePNG(&out); err != nil || len(c.shapes) != 1 {
		t.Fatalf("got %v and %d shapes", err, len(c.shapes))
	}
	picture, err := png.Decode(&out)
	if err != nil {
		t.Fatal(err)
	}
	for x, want := range map[int]uint32{9: 0xffff, 10: 0, 19: 0, 20: 0xffff} {
		if _, green, _, _ := picture.At(x, 15).RGBA(); green != want {
			t.Errorf("pixel %d has green %#x, want %#x", x, green, want)
		}
	}
}
