package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A Layer is one convolution, or all else that one module does, in two reports.
type Layer struct {
	Module string `json:"module"`
	Class  string `json:"class"`
	Where  string `json:"where"`
	// Old is nil for a layer that was added, and New for one that was removed.
	Old     *Figures `json:"old"`
	New     *Figures `json:"new"`
	Changes []Change `json:"changes"`
	// Cause says why a convolution is computed in another way.
	Cause results.Text `json:"cause"`
	// Passes are those that Cause is about.
	Passes []results.PassChange `json:"passes"`

	name string
}

// A layerKey pairs layers. It has no line, since lines move whenever the code is edited.
type layerKey struct {
	module, class string
	// convolution counts a module's convolutions from 1, and is 0 for its other work.
	convolution int
}

// keyedLayers returns a report's layers by key, and the keys in order.
func keyedLayers(r *report.Report) (map[layerKey]*report.Layer, []layerKey) {
	byKey, convolutions := map[layerKey]*report.Layer{}, map[layerKey]int{}
	var keys []layerKey
	for _, l := range r.Layers {
		key := layerKey{module: l.Module, class: l.Class}
		if l.Convolution != nil {
			convolutions[key]++
			key.convolution = convolutions[key]
		}
		if first := byKey[key]; first != nil {
			first.HeldBytes += l.HeldBytes
			first.OutputBytes = max(first.OutputBytes, l.OutputBytes)
			continue
		}
		byKey[key], keys = new(*l), append(keys, key)
	}
	return byKey, keys
}

func (s standard) changedLayers(before, after *report.Report) []Layer {
	older, oldKeys := keyedLayers(before)
	newer, keys := keyedLayers(after)
	keys = append(keys, slices.DeleteFunc(oldKeys, func(key layerKey) bool { return newer[key] != nil })...)
	layers := []Layer{}
	for _, key := range keys {
		old, now := older[key], newer[key]
		named := cmp.Or(now, old)
		l := Layer{Module: named.Module, Class: named.Class, Where: named.Where, Old: figuresOf(old), New: figuresOf(now),
			Changes: []Change{}, Passes: []results.PassChange{}, name: cmp.Or(named.Module, named.Class, named.Where, "-")}
		if old != nil && now != nil && key.convolution > 0 {
			changes, cause, passes := s.changesOf(recordOf(before, old), recordOf(after, now))
			l.Changes, l.Cause, l.Passes = append(caseChange(old, now), changes...), results.Text(cause), passes
		}
		was, is := l.sides()
		l.Changes = append(l.Changes, s.sizeChange("output_bytes", "output", was.OutputBytes, is.OutputBytes)...)
		l.Changes = append(l.Changes, s.sizeChange("held_bytes", "held for backward", was.HeldBytes, is.HeldBytes)...)
		convolutionCameOrWent := key.convolution > 0 && (old == nil || now == nil)
		if len(l.Changes) > 0 || convolutionCameOrWent {
			layers = append(layers, l)
		}
	}
	slices.SortStableFunc(layers, func(a, b Layer) int {
		return cmp.Or(cmp.Compare(b.severity(), a.severity()), cmp.Compare(b.bytesMoved(), a.bytesMoved()))
	})
	return layers
}

// caseChange names the keys in which two convolutions differ, if they do.
func caseChange(old, now *report.Layer) []Change {
	var parts []string
	for _, key := range conv.Keys() {
		if was, is := old.Case.Get(key), now.Case.Get(key); was != is {
			parts = append(parts, key+" "+was+" → "+is)
		}
	}
	if len(parts) == 0 {
		return []Change{}
	}
	return []Change{{Metric: "case", Direction: unclear, Old: old.Case, New: now.Case, Text: strings.Join(parts, ", ")}}
}

// sides returns the old and the new figures, which are zero where the layer is absent.
func (l *Layer) sides() (old, now *Figures) {
	return cmp.Or(l.Old, &Figures{}), cmp.Or(l.New, &Figures{})
}

// severity is 0 for a layer that is no worse, and else rises with the harm of its worst change.
func (l *Layer) severity() (worst int) {
	for _, c := range l.Changes {
		if c.Direction == worse {
			worst = max(worst, 1+results.Severity(c.Metric))
		}
	}
	return worst
}

func (l *Layer) bytesMoved() int64 {
	old, now := l.sides()
	workspace := func(f *Figures) int64 { return *cmp.Or(f.WorkspaceBytes, new(int64)) }
	return max(units.Distance(old.OutputBytes, now.OutputBytes), units.Distance(old.HeldBytes, now.HeldBytes)) +
		units.Distance(workspace(old), workspace(now))
}
