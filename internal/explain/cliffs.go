package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/fit"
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
	list := make([]Nearest, len(axes))
	for i, axis := range axes {
		var err error
		if list[i], err = nearestOn(ctx, s, axis); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// mainAxis returns the first dimension, unless it is far shorter than the longest, as a video's frames are.
func mainAxis(size conv.Shape) int {
	if longest := slices.Max(size); 4*size[0] < longest {
		return slices.Index(size, longest)
	}
	return 0
}

// A walk looks along one axis.
type walk struct {
	subject
	line    fit.Line
	planned map[int64]*results.Record
}

func nearestOn(ctx context.Context, s subject, axis string) (Nearest, error) {
	line, err := fit.NewLine(s.record.Case, axis, nil, s.setup.Rules)
	if err != nil {
		return Nearest{}, err
	}
	w, own := walk{s, line, map[int64]*results.Record{}}, line.Start()
	low, high := max(line.First, (own+1)/2), 2*own
	n := Nearest{Axis: axis, From: results.Value(line.At(low).String()), To: results.Value(line.At(high).String())}
	if n.Below, err = w.toward(ctx, own, low); err == nil {
		n.Above, err = w.toward(ctx, own, high)
	}
	return n, err
}

// toward returns the first cliff on the way from one step to another, or nil.
func (w walk) toward(ctx context.Context, from, to int64) (*results.Cliff, error) {
	way := int64(cmp.Compare(to, from))
	steps := append(w.line.Edges(min(from, to), max(from, to)), from, to)
	for distance := int64(1); distance < (to-from)*way; distance += 1 + distance/16 {
		// Where cuDNN is slow to answer, only the next channel count is tried: odd and even differ.
		if step := from + way*distance; distance == 1 && strings.HasSuffix(w.line.Key, "channels") || !w.line.Costly(step) {
			steps = append(steps, step)
		}
	}
	slices.SortFunc(steps, func(a, b int64) int { return cmp.Compare(a*way, b*way) })
	steps = slices.Compact(steps)
	for i := 1; i < len(steps); i++ {
		if cliff, err := w.between(ctx, steps[i-1], steps[i]); cliff != nil || err != nil {
			return cliff, err
		}
	}
	return nil, nil
}

// between returns the cliff nearest to the first of two steps, if they differ as across one.
func (w walk) between(ctx context.Context, near, far int64) (*results.Cliff, error) {
	for _, step := range []int64{near, far} { // One at a time: a second worker would cost more to start.
		if err := w.line.Plan(ctx, w.bench, w.target, []int64{step}, w.planned); err != nil {
			return nil, err
		}
	}
	low, high := min(near, far), max(near, far)
	cliff, steep := results.Between(w.line.Key, w.planned[low], w.planned[high])
	switch {
	case !steep:
		return nil, nil
	case high-low == 1:
		return &cliff, nil
	}
	if found, err := w.between(ctx, near, (near+far)/2); found != nil || err != nil {
		return found, err
	}
	return w.between(ctx, (near+far)/2, far)
}

// Change says in a few words how two records differ.
func Change(a, b *results.Record) string {
	var parts []string
	differ := func(x, y string) {
		if x != y {
			parts = append(parts, x+" → "+y)
		}
	}
	differ(Outcome(a), Outcome(b))
	if a.PeakBytes != nil && b.PeakBytes != nil && fit.Peak(a) != fit.Peak(b) {
		parts = append(parts, fmt.Sprintf("peak %s → %s", fit.Peak(a), fit.Peak(b)))
	}
	if a.Time != nil && b.Time != nil {
		parts = append(parts, fmt.Sprintf("median %.4g ms → %.4g ms", a.Time.MedianMS, b.Time.MedianMS))
	}
	if a.Backend != b.Backend && a.Backend != "" && b.Backend != "" {
		names := map[results.Text]string{results.BackendCuDNN: "cuDNN", results.BackendNative: "PyTorch's kernel"}
		differ(names[a.Backend], names[b.Backend])
	} else if a.TensorCores != nil && b.TensorCores != nil && *a.TensorCores != *b.TensorCores {
		parts = append(parts, map[bool]string{true: "gains tensor cores", false: "loses tensor cores"}[*b.TensorCores])
	} else if a.Algorithm != "" && b.Algorithm != "" {
		differ(a.Engine(), b.Engine())
	}
	if parts == nil && a.WorkspaceBytes != nil && b.WorkspaceBytes != nil {
		return fmt.Sprintf("workspace %d → %d bytes", *a.WorkspaceBytes, *b.WorkspaceBytes)
	}
	return strings.Join(parts, ", ")
}
