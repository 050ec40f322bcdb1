// Package slowpath tells whether a record's convolution is computed in a way that is known to be slow.
//
// It estimates no time. A [Finding] says what was counted for this case, and quotes what others measured on the same
// path, with the source.
package slowpath

import (
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A Path is a slow way to compute a convolution. JSON holds it, so a released one never changes.
type Path string

// The paths, in the order in which they are looked for.
const (
	SampleLoop    Path = "sample_loop"     // PyTorch's own kernel, called for each of very many samples
	OwnKernel     Path = "own_kernel"      // PyTorch's own kernel, which unfolds its input
	LongTrials    Path = "long_trials"     // cudnn.benchmark's, on a huge kernel
	NoTensorCores Path = "no_tensor_cores" // where the type and the GPU have them
	Compiled      Path = "compiled"        // on first use
)

// A Finding is the slow path that one case is on.
type Finding struct {
	Path Path `json:"path"`
	// Counted is a sentence on what this case does there.
	Counted string `json:"counted"`
	// Measured is what others measured on their own cases, and Source is where they say so. Both may be "".
	Measured results.Text `json:"measured"`
	Source   results.Text `json:"source"`
}

// measurements holds what others measured. The first row that suits a case is quoted.
var measurements = []struct {
	path         Path
	suits        func(conv.Case) bool // nil for any case
	text, source results.Text
}{
	{SampleLoop, nil, "10 to 20 times as long for a vision model with such a patch embedding", "pytorch/pytorch#174051"},
	{OwnKernel, func(c conv.Case) bool { return c.Dims == 3 },
		"4 times as long as on cuDNN for 3D layers, and 1.6 to 1.7 times for a whole video decoder",
		"pytorch/pytorch#166122, sgl-project/sglang#23200"},
	{LongTrials, nil, "minutes, with cuDNN 8 and a kernel of 10,000 positions", "pytorch/pytorch#51044"},
	{NoTensorCores, func(c conv.Case) bool { return c.Dims == 3 && IsMatrixProduct(c) },
		"11 times as long as F.linear, or more, for a 3D patch embedding on an H20", "sgl-project/sglang-omni#132"},
	{NoTensorCores, func(c conv.Case) bool { return c.DType.Bytes() == 2 },
		"1.1 to 8.7 times as long without them, for whole fp16 networks on an RTX 2080 Ti", "opencv/opencv#16171"},
	{Compiled, nil, "seconds for each new shape", "NVIDIA/cudnn-frontend#1066"},
}

// These bounds are our own judgement of when a path is worth a word.
const (
	manyCalls  = 256
	hugeKernel = 31 * 31 // positions
	muchWork   = 1e9     // operations
)

// Of returns the slow path that a record's case is on, or nil. deviceVer is the card's, as 800 for capability 8.0.
func Of(r *results.Record, deviceVer int) *Finding {
	switch c := r.Case; {
	case r.Backend != results.BackendCuDNN:
		return OfOwnKernel(r)
	case c.Benchmark && c.Kernel.Volume() >= hugeKernel && c.FLOPs() >= muchWork && !IsMatrixProduct(c):
		return found(LongTrials, c, "At each new shape, cudnn.benchmark runs up to ten plans for each pass, slow ones too, "+
			"on a kernel of %s positions.", phrase.Number(int(c.Kernel.Volume())))
	case r.LacksTensorCores() && wouldUseTensorCores(r, deviceVer):
		return found(NoTensorCores, c, "The layer has %.1f billion operations.", c.FLOPs()/1e9)
	case slices.Contains(r.WarningCodes, warning.RuntimeCompiled):
		return found(Compiled, c, "The plan is compiled on first use, once for each shape.")
	}
	return nil
}

// OfOwnKernel is [Of] for the paths on which PyTorch unfolds the input itself. Those are the same on any card.
func OfOwnKernel(r *results.Record) *Finding {
	c := r.Case
	if r.Backend != results.BackendNative || r.WorkspaceBytes == nil || *r.WorkspaceBytes == 0 {
		return nil
	}
	samples := phrase.Count(int(c.Batch), "sample")
	if c.Groups > 1 {
		samples += " in " + phrase.Number(int(c.Groups)) + " groups"
	}
	const counted = "It takes %s one by one, and unfolds and multiplies each."
	switch {
	case c.Batch*c.Groups >= manyCalls:
		return found(SampleLoop, c, counted, samples)
	case c.FLOPs() < muchWork:
		return nil
	case c.Batch*c.Groups > 1:
		return found(OwnKernel, c, counted, samples)
	}
	return found(OwnKernel, c, "It writes and reads the whole column buffer in every call.")
}

func found(path Path, c conv.Case, format string, args ...any) *Finding {
	f := &Finding{Path: path, Counted: fmt.Sprintf(format, args...)}
	for _, m := range measurements {
		if m.path == path && (m.suits == nil || m.suits(c)) {
			f.Measured, f.Source = m.text, m.source
			break
		}
	}
	return f
}

// Is reports whether a finding, which may be nil, is of a path.
func (f *Finding) Is(path Path) bool { return f != nil && f.Path == path }

// String says what was counted, and what others measured.
func (f *Finding) String() string {
	if f.Measured == "" {
		return f.Counted
	}
	return fmt.Sprintf("%s Others measured %s (%s).", f.Counted, f.Measured, f.Source)
}

// IsMatrixProduct reports whether a layer's windows do not overlap and leave no gaps, as a patch embedding's do.
// The layer is then one F.linear on its patches.
func IsMatrixProduct(c conv.Case) bool {
	for axis, kernel := range c.Kernel {
		if kernel != c.Stride[axis] && kernel != c.Size[axis] {
			return false
		}
	}
	return !c.Transposed && c.Groups == 1 && c.Dilation.All(1) && c.Padding.All(0) && c.PaddingAfter().All(0)
}

// wouldUseTensorCores reports whether a case would be expected to. With few channels
// or little work they gain nothing, and for fp32 cuDNN often ranks Winograd or FFT above them.
func wouldUseTensorCores(r *results.Record, deviceVer int) bool {
	c := r.Case
	inputs := c.InChannels
	if IsMatrixProduct(c) && c.DType.Bytes() == 2 {
		inputs *= c.Kernel.Volume() // As a product, it has so many.
	}
	if min(inputs, c.OutChannels)/c.Groups < 8 || c.FLOPs() < muchWork {
		return false
	}
	if c.DType == conv.FP32 && c.TF32 && deviceVer >= 800 {
		return c.PastInt32() || slices.Contains(r.Notes, cudnn.NoteFallback)
	}
	return c.DType == conv.FP16 && deviceVer >= 700 || c.DType == conv.BF16 && deviceVer >= 800
}
