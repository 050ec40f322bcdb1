package search

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/results"
)

// CliffToward returns the first cliff on the way from one step to another, or nil.
func (l Line) CliffToward(ctx context.Context, from, to int64) (*results.Cliff, error) {
	way := int64(cmp.Compare(to, from))
	steps := append(l.Edges(min(from, to), max(from, to)), from, to)
	for distance := int64(1); distance < (to-from)*way; distance += 1 + distance/16 {
		// Where cuDNN is slow to answer, only the next channel count is tried: odd and even differ.
		if step := from + way*distance; distance == 1 && strings.HasSuffix(l.Key, "channels") || !l.Costly(step) {
			steps = append(steps, step)
		}
	}
	slices.SortFunc(steps, func(a, b int64) int { return cmp.Compare(a*way, b*way) })
	steps = slices.Compact(steps)
	for i := 1; i < len(steps); i++ {
		if cliff, err := l.between(ctx, steps[i-1], steps[i]); cliff != nil || err != nil {
			return cliff, err
		}
	}
	return nil, nil
}

// between returns the cliff nearest to the first of two steps, if they differ as across one.
func (l Line) between(ctx context.Context, near, far int64) (*results.Cliff, error) {
	for _, step := range []int64{near, far} { // One at a time: a second worker would cost more to start.
		if err := l.Plan(ctx, step); err != nil {
			return nil, err
		}
	}
	low, high := min(near, far), max(near, far)
	cliff, steep := results.Between(l.Key, l.Planned[low], l.Planned[high])
	switch {
	case !steep:
		return nil, nil
	case high-low == 1:
		return &cliff, nil
	}
	if found, err := l.between(ctx, near, (near+far)/2); found != nil || err != nil {
		return found, err
	}
	return l.between(ctx, (near+far)/2, far)
}

// A Neighbour is a case that differs a little from another, on one axis.
type Neighbour struct {
	conv.Case
	Axis   string
	Larger bool
}

// Neighbours returns the case with each axis a tenth shorter and longer, and at the next multiples of 8 channels.
func Neighbours(c conv.Case) (list []Neighbour) {
	for _, factor := range []float64{0.9, 1.1} {
		n := Neighbour{c, "size", factor > 1}
		n.Size = each.Map(c.Size, func(length int64) int64 { return int64(math.Round(float64(length) * factor)) })
		list = append(list, n)
	}
	if c.Groups == 1 && c.InChannels >= 16 {
		fewer, more := Neighbour{c, "in_channels", false}, Neighbour{c, "in_channels", true}
		fewer.InChannels, more.InChannels = (c.InChannels-1)/8*8, c.InChannels/8*8+8
		list = append(list, fewer, more)
	}
	return list
}
