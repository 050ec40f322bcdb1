package errlog

import (
	"regexp"
	"strings"
)

// A Call is the operator in which a traceback ends. The zero Call is one that is not known.
type Call struct {
	// Name is a name of this package's own: "conv3d", "attention", "backward".
	Name string
	Kind CallKind
	// Dims is that of a convolution, or 0 if the traceback does not tell.
	Dims int
}

// A CallKind says what a call has to do with convolutions.
type CallKind int

// The kinds of call.
const (
	UnknownCall     CallKind = iota
	ConvolutionCall          // the convolution itself
	PaddingCall              // perhaps a layer's own padding
	BackwardCall             // autograd, which does not say which operator failed
	OtherCall                // surely no convolution
)

// calls tells the operator from the code of a traceback's last frame. The one that comes first in the code holds.
var calls = []struct {
	pattern *regexp.Regexp
	call    Call
}{
	{regexp.MustCompile(`(?:f|functional|torch)\.conv(?:_transpose)?1d\(`), Call{"conv1d", ConvolutionCall, 1}},
	{regexp.MustCompile(`(?:f|functional|torch)\.conv(?:_transpose)?2d\(`), Call{"conv2d", ConvolutionCall, 2}},
	{regexp.MustCompile(`(?:f|functional|torch)\.conv(?:_transpose)?3d\(`), Call{"conv3d", ConvolutionCall, 3}},
	{
		regexp.MustCompile(`cudnn_convolution\(|extern_kernels\.convolution\(|self\.padding,self\.dilation,self\.groups\)`),
		Call{"a convolution", ConvolutionCall, 0},
	},
	{regexp.MustCompile(`(?:f|_nn)\.pad\(|_pad[123]d\(`), Call{"padding", PaddingCall, 0}},
	{regexp.MustCompile(`run_backward\(|\.backward\(`), Call{"the backward pass", BackwardCall, 0}},
	{regexp.MustCompile(`scaled_dot_product_attention\(|softmax\(|baddbmm\(`), Call{"attention", OtherCall, 0}},
	{regexp.MustCompile(`(?:f|_nn)\.linear\(|matmul\(|\.bmm\(|einsum\(`), Call{"a matrix product", OtherCall, 0}},
	{regexp.MustCompile(`_nn\.upsample_|f\.interpolate\(`), Call{"upsampling", OtherCall, 0}},
	{regexp.MustCompile(`torch\.(?:batch|group|layer|instance)_norm\(`), Call{"a normalisation", OtherCall, 0}},
	{regexp.MustCompile(`torch\.(?:cat|stack)\(`), Call{"a concatenation", OtherCall, 0}},
	{regexp.MustCompile(`(?:torch|_nn|f)\.(?:relu|silu|gelu|leaky_relu)_?\(`), Call{"an activation", OtherCall, 0}},
	{regexp.MustCompile(`torch\.max_pool[123]d\(`), Call{"pooling", OtherCall, 0}},
	{regexp.MustCompile(`returnt\.(?:to|cuda)\(`), Call{"moving the weights", OtherCall, 0}},
}

var (
	// frame finds the failing line of a frame as Python, IPython and rich print it.
	frame     = regexp.MustCompile(`",line\d+,in|->\d+|❱\d+`)
	exception = regexp.MustCompile(`(?:error|exception):|duringhandlingoftheabove`)
	// pastedCall finds the last line of a traceback that is pasted without its frame.
	pastedCall = regexp.MustCompile(`return(?:f|torch)\.conv`)
)

// failingCall returns where the traceback of the error at a place in compact text ends.
func failingCall(text string, at int) Call {
	// The last frame is at most this far from its error, and frames at most this far from each other.
	const reach = 600
	before := text[max(0, at-reach):at]
	if frames := frame.FindAllStringIndex(before, -1); frames != nil {
		code := before[frames[len(frames)-1][1]:]
		// The error's own type may come twice, as in "RuntimeError: CUDA error:". More is another error.
		if errors := exception.FindAllStringIndex(code, -1); len(errors) == 0 || len(code)-errors[0][0] < 120 {
			return callIn(code)
		}
	}
	if pastedCall.MatchString(before[max(0, len(before)-200):]) {
		return callIn(before[max(0, len(before)-200):])
	}

	// An application's report, such as ComfyUI's, gives the error first. Its older form has no heading.
	after := text[at:min(len(text), at+100*reach)]
	heading := strings.Index(after[:min(len(after), 2*reach)], "stacktrace")
	if heading < 0 && !strings.Contains(before, "erroroccurredwhenexecuting") {
		return Call{}
	}
	code := after[max(heading, 0):]
	for {
		next := frame.FindStringIndex(code[:min(len(code), reach)])
		if next == nil || strings.Contains(code[:next[0]], "systeminformation") {
			return callIn(code[:min(len(code), 200)])
		}
		code = code[next[1]:]
	}
}

// callIn returns the operator that a frame's code calls first.
func callIn(code string) (found Call) {
	first := len(code)
	for _, c := range calls {
		if at := c.pattern.FindStringIndex(code); at != nil && at[0] < first {
			first, found = at[0], c.call
		}
	}
	return found
}
