package cudnn

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/host/lostconfigs"
)

// A Plan is one way that cuDNN can compute a problem.
type Plan struct {
	// Name is the engine and its knobs as cuDNN's tools spell them: "eng47{k2=2,k6=1}".
	// Engine numbers mean nothing across passes or versions. A legacy algorithm
	// has its name, "FFT_TILING", and its number as the Engine.
	Name      string
	Engine    int64
	Workspace int64 // bytes
	// Fallback is true for a plan from heuristic FALLBACK, and false for one from mode A.
	Fallback bool
	// Legacy is true for an algorithm of the legacy API.
	Legacy bool

	TensorCores, FFT, Winograd, Nondeterministic, ReducedPrecision bool
	// RuntimeCompiled is true if the kernel is compiled on first use. For a
	// described device that is not tried, and on a GPU it could still fail.
	RuntimeCompiled bool
	// UsesCuBLASLt is true, for a described device, if the plan multiplies matrices
	// through cuBLASLt. On a GPU that may add scratch of its own to Workspace.
	UsesCuBLASLt bool
	// Dropped lists, as "3, 58", the engines that could not start for a described
	// device, if cuDNN passed over any before this plan. It is "some" where cuDNN
	// does not tell which. A GPU might take one of them.
	Dropped string
	// Lost is true for a plan that cuDNN 9.8 to 9.11 rank for a described device, and can build only on a GPU.
	// It has no Workspace: [Device.Workspace] gets that from cuDNN 9.12.
	Lost bool
	// Restored is true for a plan that was lost, and has been given its Workspace in that way.
	Restored bool
}

// NoteFallback is the note of a plan from heuristic FALLBACK. Records keep it, so it never changes.
const NoteFallback = "fallback list"

// Notes describes the plan in plain words.
func (p Plan) Notes() []string {
	var notes []string
	for _, note := range [...]struct {
		has  bool
		text string
	}{
		{p.TensorCores, "tensor cores"}, {p.FFT, "FFT"}, {p.Winograd, "Winograd"},
		{p.Nondeterministic, "non-deterministic"}, {p.ReducedPrecision, "reduced-precision reduction"},
		{p.RuntimeCompiled, "runtime-compiled"}, {p.Fallback, NoteFallback}, {p.Legacy, "legacy API"},
	} {
		if note.has {
			notes = append(notes, note.text)
		}
	}
	return notes
}

func (p Plan) allowedFor(problem *conv.Problem) bool {
	return (!problem.NoTensorCores || !p.TensorCores) && (!problem.Deterministic || !p.Nondeterministic)
}

// readEngine fills in what a configuration's engine says of itself. It also
// reports whether the engine would narrow its inputs, which PyTorch never allows.
func (s *scope) readEngine(config descriptor) (p Plan, downConverts bool) {
	engines := s.children(config, attrConfigEngine, engineDescriptor, 1)
	if len(engines) == 0 {
		return p, false
	}
	return s.readNotes(engines[0])
}

func (s *scope) readNotes(engine descriptor) (p Plan, downConverts bool) {
	var room [10]int32
	p.Engine = getOne[int64](s, engine, attrEngineIndex, typeInt64)
	p.RuntimeCompiled = slices.Contains(get(s, engine, attrEngineBehavior, typeBehavior, room[:]),
		behaviorRuntimeCompiled)
	notes := get(s, engine, attrEngineNumerics, typeNumerics, room[:])
	has := func(note int32) bool { return slices.Contains(notes, note) }
	p.TensorCores, p.FFT, p.Winograd = has(noteTensorCore), has(noteFFT), has(noteWinograd)
	p.Nondeterministic, p.ReducedPrecision = has(noteNondeterministic), has(noteReducedPrecision)
	return p, has(noteDownConvert)
}

type knob = lostconfigs.Knob

// mostKnobs is the room offered for a configuration's knobs, of which cuDNN gives no count.
// No engine has half as many.
const mostKnobs = 32

// planName spells a configuration, with its knobs in numeric order.
func (d *Device) planName(s *scope, config descriptor, engine int64) string {
	knobs := make([]knob, 0, 16)
	room := d.knobRoom
	if room == nil {
		room = s.several(knobDescriptor, mostKnobs)
	}
	for _, k := range get(s, config, attrConfigKnobs, typeDescriptor, room) {
		knobs = append(knobs, knob{Kind: int64(getOne[int32](s, k, attrKnobType, typeKnob)),
			Value: getOne[int64](s, k, attrKnobValue, typeInt64)})
	}
	slices.SortFunc(knobs, func(a, b knob) int { return cmp.Compare(a.Kind, b.Kind) })
	return spellPlan(engine, knobs)
}

func spellPlan(engine int64, knobs []knob) string {
	name := append(strconv.AppendInt(append(make([]byte, 0, 96), "eng"...), engine, 10), '{')
	for i, k := range knobs {
		if i > 0 {
			name = append(name, ',')
		}
		name = strconv.AppendInt(append(name, 'k'), k.Kind, 10)
		name = strconv.AppendInt(append(name, '='), k.Value, 10)
	}
	return string(append(name, '}'))
}

// parsePlan reads what spellPlan wrote.
func parsePlan(name string) (engine int64, knobs []knob, ok bool) {
	var numbers []int64
	for _, field := range strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("eng{k=,}", r) }) {
		n, _ := strconv.ParseInt(field, 10, 64) // The name is spelt again below.
		numbers = append(numbers, n)
	}
	if len(numbers) == 0 {
		return 0, nil, false
	}
	for i := 1; i+1 < len(numbers); i += 2 {
		knobs = append(knobs, knob{Kind: numbers[i], Value: numbers[i+1]})
	}
	return numbers[0], knobs, spellPlan(numbers[0], knobs) == name
}
