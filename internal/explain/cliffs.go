package explain

import (
	"context"
	"slices"
	"strconv"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/search"
	"github.com/convcliff/convcliff/results"
)

// Nearest holds the cliff on each side of a case along one axis, looked for from half its value to twice it.
type Nearest struct {
	Axis string `json:"axis"`
	// From and To are the ends of what was looked at.
	From  results.Value  `json:"from"`
	To    results.Value  `json:"to"`
	Below *results.Cliff `json:"below"`
	Above *results.Cliff `json:"above"`
}

func nearestCliffs(ctx context.Context, s subject) ([]Nearest, error) {
	axes := []string{"in_channels", "out_channels", "batch", "size." + strconv.Itoa(mainAxis(s.record.Case.Size))}
	return each.Try(axes, func(axis string) (Nearest, error) { return nearestOn(ctx, s, axis) })
}

// mainAxis returns the first dimension, unless it is far shorter than the longest, as a video's frames are.
func mainAxis(size conv.Shape) int {
	if longest := slices.Max(size); 4*size[0] < longest {
		return slices.Index(size, longest)
	}
	return 0
}

func nearestOn(ctx context.Context, s subject, axis string) (Nearest, error) {
	line, err := search.NewLine(s.target, s.record.Case, axis, nil)
	if err != nil {
		return Nearest{}, err
	}
	own := line.Start()
	low, high := max(line.First, (own+1)/2), 2*own
	n := Nearest{Axis: axis, From: results.Value(line.At(low).String()), To: results.Value(line.At(high).String())}
	if n.Below, err = line.CliffToward(ctx, own, low); err == nil {
		n.Above, err = line.CliffToward(ctx, own, high)
	}
	return n, err
}
