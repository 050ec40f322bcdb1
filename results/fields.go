package results

import (
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/filter"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A Field is what a condition of [Where] can test: a key, one dimension of a shape, or a figure.
type Field struct {
	filter.Field
	get func(*Record) string
}

// Of returns a record's value, exactly, or "" if it has none. A figure that is a lower bound ends in "+".
func (f *Field) Of(r *Record) string { return f.get(r) }

// Fields returns every field. They are shared, and must not be changed.
func Fields() []*Field { return slices.Clone(fields) }

var fields = slices.Concat(keyFields(), figureFields())

func findField(name string) (*Field, error) {
	var names []string
	for _, f := range fields {
		if f.Name == name || slices.Contains(f.Aliases, name) {
			return f, nil
		}
		if !strings.Contains(f.Name, ".") {
			names = append(names, f.Name)
		}
	}
	return nil, usererr.Unknown("key", name, names)
}

func keyFields() (list []*Field) {
	for _, k := range keys {
		f := &Field{filter.Field{Name: k.name, Type: k.fieldType(), Spellings: k.spellings()}, k.get}
		list = append(list, f)
		if f.Type != filter.Shape {
			continue
		}
		for dim := range conv.MaxDims {
			name := k.name + "." + strconv.Itoa(dim)
			list = append(list, &Field{filter.Field{Name: name, Type: filter.Count},
				func(r *Record) string { return r.Case.Get(name) }})
		}
	}
	return list
}

func (k *key) fieldType() filter.Type {
	_, isShape := anyCase.Shape(k.name)
	_, noNumber := strconv.Atoi(anyCase.Get(k.name))
	switch {
	case k.holds != "":
		return k.holds
	case k.order == byVersion:
		return filter.Version
	case isShape:
		return filter.Shape
	case k.kind == CaseKey && noNumber == nil:
		return filter.Count
	case k.kind == CaseKey || k.choices != nil:
		return filter.Choice
	}
	return filter.Text
}

// caseWords are the words that some key of a case takes. [conv.Case.Set] says which, and for what.
var caseWords = strings.Fields(`
	fp16 half float16 f16 bf16 bfloat16 fp32 float float32 f32 single fp64 double float64 f64
	contiguous ncdhw nchw ncw ncl contiguous_format channels_first channels_last ndhwc nhwc nwc nlc channels_last_3d
	zeros zero reflect replicate circular same valid 1d 2d 3d
	fwd forward fprop dgrad bwd_data wgrad bwd_filter train training
	true yes on 1 false no off 0`)

func (k *key) spellings() map[string]string {
	name := k.name
	if name == "tensor_cores" {
		name = "bias" // It takes what any other flag of two values does.
	}
	spellings := map[string]string{}
	for _, choice := range k.choices {
		spellings[choice] = choice
	}
	for _, word := range caseWords {
		probe := anyCase
		if probe.Set(name, word) == nil {
			spellings[word] = probe.Get(name)
		}
	}
	if name == "padding" {
		spellings["valid"] = "0"
	}
	return spellings
}

func figureFields() (list []*Field) {
	types := map[Unit]filter.Type{Bytes: filter.Bytes, Milliseconds: filter.Time, TFLOPS: filter.Number}
	for _, f := range Figures() {
		aliases := slices.DeleteFunc([]string{f.Key, f.Column}, func(name string) bool { return name == "" })
		list = append(list,
			&Field{filter.Field{Name: f.Name, Aliases: slices.Compact(aliases), Type: types[f.Unit]}, f.asField})
	}
	return list
}

// asField spells a record's figure for [Field.Of].
func (f *Figure) asField(r *Record) string {
	text := f.Exact(r)
	return text + phrase.Either(text != "" && f.IsLowerBound(r), filter.AtLeast, "")
}
