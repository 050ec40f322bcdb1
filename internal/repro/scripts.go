package repro

import (
	_ "embed" // the scripts
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/host/lostconfigs"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/results"
)

var (
	//go:embed templates/repro.py
	pythonTemplate string
	//go:embed templates/repro.c
	cTemplate string
)

var notPlain = regexp.MustCompile(`[^\w .,;:={}()+-]`)

// literal returns text as a string of both Python and C. A record may be
// anyone's, so what could mean anything in either is left out.
func literal(text string) string { return `"` + notPlain.ReplaceAllString(text, " ") + `"` }

func numbers(s conv.Shape) string { return strings.ReplaceAll(s.String(), "x", ", ") }

// python returns repro.py.
func (r *Report) python() string {
	var b strings.Builder
	b.WriteString("CASES: List[Dict[str, Any]] = [\n")
	word := func(on bool) string { return phrase.Either(on, "True", "False") }
	for _, x := range r.cases {
		c, record := x.record.Case, &x.record
		reported := fmt.Sprintf("%s with PyTorch %s and cuDNN %s",
			words.Outcome(record), record.Target.Torch, record.Target.CuDNN)
		if record.PeakBytes != nil {
			reported += fmt.Sprintf(", peak %s%d bytes (%s)", words.AtLeast(record.PeakIs), *record.PeakBytes, record.Evidence)
		}

		b.WriteString("    {\n")
		for _, entry := range [][2]string{
			{"name", literal(x.name)}, {"layer", "lambda: nn." + c.Layer()},
			{"input", "(" + numbers(c.InputShape()) + ")"},
			{"small_input", "(" + numbers(shrunk(c).InputShape()) + ")"},
			{"dtype", remedy.TorchName(c.DType)}, {"memory_format", remedy.MemoryFormat(c.Layout, c.Dims)},
			{"pass", literal(string(c.Pass))},
			{"benchmark", word(c.Benchmark)}, {"deterministic", word(c.Deterministic)}, {"allow_tf32", word(c.TF32)},
			{"allocator", strconv.QuoteToASCII(record.Target.Allocator)},
			{"reported", literal(reported)},
		} {
			fmt.Fprintf(&b, "        %q: %s,\n", entry[0], entry[1])
		}
		b.WriteString("    },\n")
	}
	return strings.NewReplacer("CASES: List[Dict[str, Any]] = []", b.String()+"]",
		"  # noqa: F401", "").Replace(pythonTemplate)
}

// shrunk returns a valid case at a size that a CPU runs at once.
func shrunk(c conv.Case) conv.Case {
	for most := int64(8); ; most *= 2 {
		small := c
		small.Batch, small.Size = min(c.Batch, 2), each.Map(c.Size, func(n int64) int64 { return min(n, most) })
		if small.Validate() == nil {
			return small
		}
	}
}

// c returns repro.c, or "" where cuDNN is not at fault or is never called.
func (r *Report) c() string {
	if r.Owner == explain.PyTorch || len(r.bad.steps) == 0 || r.explanation.Trouble == explain.TooLarge {
		return ""
	}
	var b strings.Builder
	b.WriteString("static const char device_json[] =")
	for part := range strings.SplitAfterSeq(r.bad.target.DeviceJSON(), `,"`) {
		b.WriteString("\n    " + cString(part))
	}
	b.WriteString(";\n\nstatic const struct problem problems[] = {\n")
	for _, x := range r.cases {
		if x.target.DeviceJSON() != r.bad.target.DeviceJSON() {
			continue // A good case on another GPU.
		}
		for _, step := range x.steps {
			if r.isAbout(step.Pass) {
				writeProblem(&b, x, step)
			}
		}
	}
	return strings.NewReplacer("/* CASES */", b.String()+"};", "/* LOST */\n", lostconfigs.Listen).Replace(cTemplate)
}

// cString spells any text exactly, with no trigraph.
func cString(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		switch {
		case c == '"' || c == '\\' || c == '?':
			b.WriteString(`\` + string(c))
		case c < ' ' || c > '~':
			fmt.Fprintf(&b, `\%03o`, c)
		default:
			b.WriteByte(c)
		}
	}
	return `"` + b.String() + `"`
}

func writeProblem(b *strings.Builder, x *reportCase, step torch.Step) {
	p, record := step.Problem, &x.record
	recorded := record.PassOf(step.Pass)
	reported := fmt.Sprintf("%s: %s", record.Status, record.Reason)
	if recorded.WorkspaceBytes != nil {
		reported = fmt.Sprintf("%s, workspace %d bytes, with cuDNN %s",
			recorded.Algorithm, *recorded.WorkspaceBytes, record.Env.CuDNNLoaded)
	} else if record.Status == results.OK {
		reported = "unknown"
	}
	flag := func(on bool) string { return phrase.Either(on, "1", "0") }
	spatial := func(a [conv.MaxDims]int64) string { return numbers(a[:p.Dims]) }
	dataType := map[conv.DType]string{conv.FP16: "HALF", conv.BF16: "BFLOAT16",
		conv.FP32: "FLOAT", conv.FP64: "DOUBLE"}[p.DType]
	name := record.Case
	name.Pass = step.Pass
	fmt.Fprintf(b, "    {.name = %s,\n     .reported = %s,\n", literal(x.name+": "+name.String()), literal(reported))
	fmt.Fprintf(b, "     .pass = %s, .type = CUDNN_DATA_%s, .channels_last = %s, .no_tensor_cores = %s, "+
		".deterministic = %s, .plans = %d,\n",
		strings.ToUpper(string(p.Pass)), dataType, flag(p.Layout == conv.ChannelsLast),
		flag(p.NoTensorCores), flag(p.Deterministic), max(step.Rank, 0)+1)
	fmt.Fprintf(b, "     .restored_by = %s,\n", literal(x.target.Restorer.Version))
	fmt.Fprintf(b, "     .dims = %d, .x = {%d, %d, %s}, .w = {%d, %d, %s}, .y = {%d, %d, %s},\n", p.Dims,
		p.Batch, p.InChannels, spatial(p.Size), p.OutChannels, p.InChannels/p.Groups,
		spatial(p.Kernel), p.Batch, p.OutChannels, spatial(p.Output))
	fmt.Fprintf(b, "     .stride = {%s}, .padding = {%s}, .dilation = {%s}},\n",
		spatial(p.Stride), spatial(p.Padding), spatial(p.Dilation))
}
