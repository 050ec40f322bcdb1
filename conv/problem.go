package conv

// A Problem is a single pass of an ordinary convolution with even zero
// padding: what a kernel library is asked, once a framework has dealt with
// padding modes, transposition and bias. Cases that look the same to the
// library give equal Problems, so a Problem can key a map.
type Problem struct {
	Pass   Pass // Forward, DataGrad or WeightGrad
	DType  DType
	Layout Layout

	Batch, InChannels, OutChannels, Groups int64

	// Dims, 2 or 3, is how many entries of each array count. The rest are 0.
	Dims                                            int
	Size, Output, Kernel, Stride, Padding, Dilation [MaxDims]int64

	NoTensorCores bool // fp32 with TF32 off
	Deterministic bool
}

// Problem returns what computes one pass (not [Train]) of a valid case.
//
// A padding mode other than zeros, or uneven "same" padding, is taken as done
// beforehand in a copy of the input. One dimension becomes two, with a height
// of 1. A transposed convolution becomes the ordinary one from its output to
// its input, whose Forward and DataGrad it exchanges.
func (c Case) Problem(pass Pass) Problem {
	p := Problem{
		Pass: pass.OfProblem(c.Transposed), DType: c.DType, Layout: c.Layout,
		Batch: c.Batch, InChannels: c.InChannels, OutChannels: c.OutChannels, Groups: c.Groups,
		Dims:          max(c.Dims, 2),
		NoTensorCores: c.DType == FP32 && !c.TF32, Deterministic: c.Deterministic,
	}
	if c.Dims == 1 {
		p.Size[0], p.Output[0], p.Kernel[0], p.Stride[0], p.Dilation[0] = 1, 1, 1, 1, 1
	}
	out := c.OutputSize()
	for i, after := range c.PaddingAfter() {
		j := i + p.Dims - c.Dims
		p.Output[j], p.Kernel[j], p.Stride[j], p.Dilation[j] = out[i], c.Kernel[i], c.Stride[i], c.Dilation[i]
		if c.PaddingMode == Zeros {
			p.Padding[j] = c.Padding[i]
		}
		p.Size[j] = c.Size[i] + c.Padding[i] + after - 2*p.Padding[j]
	}
	if c.Transposed {
		p.Size, p.Output, p.InChannels, p.OutChannels = p.Output, p.Size, p.OutChannels, p.InChannels
	}
	return p
}

// OfProblem returns the pass of the [Problem] that computes this pass of a layer.
func (p Pass) OfProblem(transposed bool) Pass {
	switch {
	case transposed && p == Forward:
		return DataGrad
	case transposed && p == DataGrad:
		return Forward
	}
	return p
}
