package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A Tensor describes one of a model's inputs, or its target.
type Tensor struct {
	Shape conv.Shape `json:"shape"`
	DType string     `json:"dtype"` // "" for the model's own
}

var wholeTypes = map[string]string{
	"int64": "int64", "long": "int64", "int32": "int32", "int": "int32", "int16": "int16", "short": "int16",
	"int8": "int8", "uint8": "uint8", "bool": "bool",
}

// ParseTensor reads a shape and perhaps an element type: "2x1x128x128", "8x512:int64".
func ParseTensor(text string) (Tensor, error) {
	shape, name, typed := strings.Cut(text, ":")
	var t Tensor
	elements := 1.0
	for _, word := range strings.FieldsFunc(strings.ToLower(shape),
		func(r rune) bool { return strings.ContainsRune("x×*,()[] ", r) }) {
		length, err := conv.ParseShape(word)
		if err != nil || len(length) != 1 || length[0] < 1 {
			return t, usererr.Errorf("%q is not a shape of positive numbers, such as 2x1x128x128", phrase.Clip(shape))
		}
		t.Shape, elements = append(t.Shape, length[0]), elements*float64(length[0])
	}
	switch {
	case len(t.Shape) == 0:
		return t, usererr.Errorf("%q has no shape; give one such as 2x1x128x128", phrase.Clip(text))
	case elements > 1<<50:
		return t, usererr.Errorf("%v has more elements than any GPU has bytes", t.Shape)
	case !typed:
		return t, nil
	}
	t.DType = wholeTypes[strings.TrimPrefix(usererr.Fold(name), "torch.")]
	if t.DType == "" {
		var c conv.Case
		if c.Set("dtype", name) != nil {
			return t, usererr.Unknown("element type", name,
				[]string{"fp16", "bf16", "fp32", "fp64", "int64", "int32", "int16", "int8", "uint8", "bool"})
		}
		t.DType = string(c.DType)
	}
	return t, nil
}

func (t Tensor) String() string {
	return strings.TrimSuffix(t.Shape.String()+":"+t.DType, ":")
}

// Optimizers lists what Request.Optimizer may be. The first is the default.
var Optimizers = []string{"adam", "adamw", "sgd", "momentum", "rmsprop"}

// DefaultScriptSteps is how many steps of a script are traced before any is skipped, unless a request says otherwise.
const DefaultScriptSteps = 5

// DefaultSeconds is how long a script is traced, unless a request says otherwise.
const DefaultSeconds = 120

// A Request says how to run a subject. A script uses only Script, Steps, Seconds and Changes.
type Request struct {
	Inputs    []Tensor   `json:"inputs"`
	Target    *Tensor    `json:"target"` // nil for one shaped like the output
	Train     bool       `json:"train"`
	Optimizer string     `json:"optimizer"`
	DType     conv.DType `json:"dtype"` // what the whole model is converted to, or ""
	// Steps is 0 for the default: 2 to train a model, 1 for inference, DefaultScriptSteps for a script.
	Steps   int     `json:"steps"`
	Changes Changes `json:"changes"`
	// Script, unless it is nil, is the subject's command line with other arguments.
	Script []string `json:"script"`
	// Quiet drops the traced code's own output.
	Quiet bool `json:"quiet"`
	// Seconds limits a script's trace, from its first work on the GPU. 0 is DefaultSeconds.
	Seconds float64 `json:"seconds"`

	// WholeInference lets a script that does not train run past Steps. It is set with their default.
	WholeInference bool `json:"whole_inference"`
	// Rules take over from those of the Settings, since each run may be for another target. The Tracer sets them.
	Rules Rules `json:"rules"`
	// GrantsAll keeps out-of-memory from being raised, even in code that may catch it.
	GrantsAll bool `json:"grants_all"`
}

// Changes are made to a subject from outside its code. The zero value changes nothing.
type Changes struct {
	AMP          conv.DType `json:"amp"`
	ChannelsLast bool       `json:"channels_last"`
	Benchmark    bool       `json:"benchmark"`
	ZeroPadding  bool       `json:"zero_padding"`
	// Checkpoint names modules by their dotted names, in which * stands for one part.
	Checkpoint []string `json:"checkpoint"`
	// Batch is that of a script's DataLoaders. One that does not train is never given a larger one.
	Batch int64 `json:"batch"`
	// Enable holds some of Switches.
	Enable []string `json:"enable"`
}

// Switches lists what Changes.Enable may hold. runner/switches.py sets them.
var Switches = []string{"guard", "tiling", "slicing", "gradient_checkpointing", "cudnn", "tf32", "nondeterministic"}

func (r Request) withDefaults(s Subject) Request {
	steps := 1
	if s.Model == nil {
		steps = DefaultScriptSteps
	} else if r.Train {
		steps = 2
	}
	r.WholeInference, r.Seconds = r.WholeInference || r.Steps == 0, cmp.Or(r.Seconds, DefaultSeconds)
	r.Steps, r.Optimizer = cmp.Or(r.Steps, steps), cmp.Or(r.Optimizer, Optimizers[0])
	return r
}

// SetBatch changes the batch: that of a script's DataLoaders, or else the first
// number of the first input and of each tensor that shares it.
func (r *Request) SetBatch(batch int64) {
	if len(r.Inputs) == 0 {
		r.Changes.Batch = batch
		return
	}
	old := r.Inputs[0].Shape[0]
	r.reshape(func(shape conv.Shape) {
		if shape[0] == old {
			shape[0] = batch
		}
	})
}

// SetSize changes the spatial size: the numbers after the first input's batch
// and channels, and the last ones of each tensor that shares them.
func (r *Request) SetSize(size conv.Shape) {
	old := r.Inputs[0].Shape[2:]
	r.reshape(func(shape conv.Shape) {
		if start := len(shape) - len(old); start > 0 && slices.Equal(shape[start:], old) {
			copy(shape[start:], size)
		}
	})
}

// reshape changes copies of the tensors, which other requests may share.
func (r *Request) reshape(change func(conv.Shape)) {
	reshaped := func(t Tensor) Tensor {
		t.Shape = slices.Clone(t.Shape)
		change(t.Shape)
		return t
	}
	r.Inputs = each.Map(r.Inputs, reshaped)
	if r.Target != nil {
		r.Target = new(reshaped(*r.Target))
	}
}

// Describe spells how the subject was run: "2x1x64x64, training with adam, autocast to fp16, 2 steps".
func (t *Trace) Describe(steps int) string {
	subject, r, stopped := t.Subject, t.Request, t.Stopped
	parts := each.Map(r.Inputs, Tensor.String)
	add := func(on bool, text string) {
		if on {
			parts = append(parts, text)
		}
	}

	c := r.Changes
	add(r.Train, "training with "+r.Optimizer)
	add(!r.Train && subject.Model != nil, "inference")
	add(r.DType != "", string(r.DType))
	add(c.AMP != "", "autocast to "+string(c.AMP))
	add(c.ChannelsLast, "channels_last")
	add(c.Benchmark, "cudnn.benchmark")
	add(c.ZeroPadding, "zero padding")
	add(c.Batch > 0, fmt.Sprintf("batches of %d", c.Batch))
	add(len(c.Checkpoint) > 0, "checkpointing "+report.SomeOf(c.Checkpoint))
	add(len(c.Enable) > 0, "enabling "+report.SomeOf(c.Enable))
	add(steps > 1 || stopped != "", cmp.Or(stopped, fmt.Sprintf("%d steps", steps)))
	return cmp.Or(strings.Join(parts, ", "), "run to its end")
}
