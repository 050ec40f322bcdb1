package explain

import (
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
)

// A candidate is a layer at one size.
type candidate struct {
	paste.Layer
	// isResized is set if that is not the size that it was given.
	isResized bool
}

// Search looks among layers for one with an allocation that prints as a request of the question's log, and
// makes that the question's case. The layers are normalised. With resize they are a model's, in order, and
// have its input's size; each is then also tried at the sizes that may come of that. The question is settled.
func (q *Question) Search(ctx context.Context, b *engine.Engine, layers []paste.Layer, resize bool) (bool, error) {
	target, err := openByRules(ctx, b, q.Target)
	if err != nil {
		return false, err
	}
	for _, oom := range q.Log.OOMs {
		if oom.FitsAnySmallBuffer() || oom.Call.Kind == paste.OtherCall {
			continue
		}
		asks := func(c conv.Case) bool { return q.asksFor(oom, c, target.Rules) }
		var found []candidate
		for _, c := range candidates(layers, resize) {
			if ctx.Err() != nil {
				return false, ctx.Err()
			}
			if c.isResized && len(found) > 0 && !found[0].isResized {
				break // A match at the given size needs no guess.
			}
			if c.Validate() == nil && slices.ContainsFunc(withOwnPadding(c.Case, c.Subclass), asks) {
				found = append(found, c)
			}
		}
		if len(found) > 0 {
			q.Case, q.Subclass, q.Found = found[0].Case, found[0].Subclass, describeFound(found, len(layers))
			if found[0].isResized || len(found) > 1 {
				q.doubts = append(q.doubts, "the layer and its input are inferred from the request's size alone")
			}
			return true, nil
		}
	}
	return false, nil
}

// asksFor reports whether a case makes a request under the question's release, or under any if it has none.
func (q *Question) asksFor(oom paste.OOM, c conv.Case, rules torch.Env) bool {
	if q.Target.Torch == "" {
		return len(matchingReleases(oom, c, rules, q.Target.CuDNN != "")) > 0
	}
	o := torch.Run(c, rules, nil)
	return matching(oom, &o) >= 0
}

// candidates returns each layer at its given size, and then with resize at each other size, the likeliest first.
func candidates(layers []paste.Layer, resize bool) (list []candidate) {
	for _, l := range layers {
		list = append(list, candidate{Layer: l})
	}
	if !resize {
		return list
	}
	for _, size := range laterSizes(layers) {
		for _, l := range layers {
			if l.Dims == len(size) {
				l.Size = size
				list = append(list, candidate{l, true})
			}
		}
	}
	return list
}

// laterSizes returns the sizes that a model may make of its input: by its layers' strides and borders, in
// their printed order, and by the pooling and upsampling that a printed model does not place.
func laterSizes(layers []paste.Layer) []conv.Shape {
	const mostFollowed, mostLevels = 32, 4
	first := layers[0].Size
	sizes := []conv.Shape{first}
	add := func(size conv.Shape) {
		if !slices.ContainsFunc(sizes, func(known conv.Shape) bool { return slices.Equal(known, size) }) {
			sizes = append(sizes, size)
		}
	}
	size := first
	for _, l := range layers {
		l.Size = size
		if l.Validate() == nil && len(sizes) < mostFollowed {
			size = l.OutputSize()
			add(size)
		}
	}
	for level := 1; level <= mostLevels; level++ {
		halve := func(side int64) int64 { return max(side>>level, 1) }
		double := func(side int64) int64 { return min(side, 1<<40) << level }
		add(scaled(first, 0, halve))
		add(scaled(first, 0, double))
		if len(first) == 3 { // A video model may keep its frames.
			add(scaled(first, 1, halve))
			add(scaled(first, 1, double))
		}
	}
	return sizes[1:]
}

// scaled returns a size with its sides changed, from one axis on.
func scaled(size conv.Shape, from int, change func(int64) int64) conv.Shape {
	result := slices.Clone(size)
	for i := from; i < len(result); i++ {
		result[i] = change(result[i])
	}
	return result
}

func describeFound(found []candidate, searched int) string {
	const mostNamed = 4
	best := found[0]
	text := fmt.Sprintf("Of %s, %s asks for the request", phrase.Count(searched, "layer"), best.name())
	if best.isResized {
		text += fmt.Sprintf(" if its input is %v, which the model may make of its own", inputOf(best.Case))
	}
	var others []string
	for _, c := range found[1:] {
		others = append(others, fmt.Sprintf("%s at %v", c.name(), c.Size))
	}
	if others != nil {
		text += ". So would " + phrase.List(others, mostNamed) + "; 'convcliff model' knows each layer's input"
	}
	return text + "."
}

func (c candidate) name() string {
	if c.Name != "" {
		return c.Name
	}
	return c.Case.Layer()
}
