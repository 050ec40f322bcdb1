package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
)

// A candidate is a layer at one size.
type candidate struct {
	paste.Layer
	// isResized is set if that is not the size that it was given.
	isResized bool
	agreement agreement
	// depth is how far a model's layer is from its nearer end. Those at the ends are likeliest to get its input's size.
	depth int
}

// An agreement says how well a case explains an out-of-memory message. A greater one is better.
type agreement int

const (
	otherRequest agreement = iota
	holdsTooMuch           // it makes the request, but by then holds more than the message says was allocated
	makesTheRequest
	holdsTheSame // what it holds by then is the message's too
)

func agreementOf(t *engine.Target, c conv.Case, oom errlog.OOM) agreement {
	outcome := t.ByRules(c)
	i := oom.Find(&outcome)
	if i < 0 {
		return otherRequest
	}
	switch held := torch.AllocatedBefore(t.Rules, outcome.Allocations, i); {
	case oom.Allocated.Is(held):
		return holdsTheSame
	case oom.Allocated.Known() && held > oom.Allocated.Bytes():
		return holdsTooMuch
	}
	return makesTheRequest
}

func (c candidate) bestAgreement(releases Releases, oom errlog.OOM) (best agreement) {
	if c.Validate() != nil {
		return otherRequest
	}
	for _, form := range WithOwnPadding(c.Case, c.Subclass) {
		for _, t := range releases {
			best = max(best, agreementOf(t, form, oom))
		}
	}
	return best
}

// search looks among the candidates for one with an allocation that equals a request of the log, and makes the one
// that agrees best the case.
// A model's layers, which have its input's size, are also tried at the sizes that the model may make of it.
func (d *draft) search(ctx context.Context, target *engine.Target) error {
	releases := d.Releases
	if d.Target.Torch != "" {
		releases = Releases{target}
	}
	for _, oom := range d.Log.OOMs {
		if oom.FitsAnySmallBuffer() || oom.Call.Kind == errlog.OtherCall {
			continue
		}
		var found []candidate
		for _, c := range candidates(d.candidates, d.haveModelsInput) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if c.isResized && len(found) > 0 && !found[0].isResized {
				break // A match at the given size needs no guess.
			}
			if c.agreement = c.bestAgreement(releases, oom); c.agreement != otherRequest {
				found = append(found, c)
			}
		}
		if len(found) > 0 {
			slices.SortStableFunc(found, func(a, b candidate) int {
				return cmp.Or(int(b.agreement-a.agreement), a.depth-b.depth)
			})
			d.Case, d.Subclass, d.noCase = found[0].Case, found[0].Subclass, nil
			d.Inferred = describeFound(found, len(d.candidates))
			if found[0].isResized || len(found) > 1 {
				d.doubt("the layer and its input are inferred from the request's size alone")
			}
			return nil
		}
	}
	d.warn("the request was not found among the %s at the sizes tried; check --dtype, --pass and --torch",
		phrase.Count(len(d.candidates), "layer"))
	return nil
}

// candidates returns each layer at its given size, and then with resize at each other size, the likeliest first.
func candidates(layers []paste.Layer, resize bool) (list []candidate) {
	list = each.Map(layers, func(l paste.Layer) candidate { return candidate{Layer: l} })
	if !resize {
		return list
	}
	for i := range list {
		list[i].depth = min(i, len(list)-1-i)
	}
	for _, size := range laterSizes(layers) {
		for _, l := range layers {
			if l.Dims == len(size) {
				l.Size = size
				list = append(list, candidate{Layer: l, isResized: true})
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
	return slices.Concat(size[:from], each.Map(size[from:], change))
}

func describeFound(found []candidate, searched int) string {
	const mostNamed = 4
	best := found[0]
	text := fmt.Sprintf("Of %s, %s asks for the request", phrase.Count(searched, "layer"), best.name())
	if best.isResized {
		text += fmt.Sprintf(" if its input is %v, which the model may make of its own", best.InputShape())
	}
	others := each.Map(found[1:], func(c candidate) string { return fmt.Sprintf("%s at %v", c.name(), c.Size) })
	if len(others) > 0 {
		text += ". So would " + phrase.List(others, mostNamed) + "; 'convcliff model' knows each layer's input"
	}
	return text + "."
}

func (c candidate) name() string {
	return cmp.Or(c.Name, c.Case.Layer())
}
