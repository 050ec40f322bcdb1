package cudnn

import "github.com/convcliff/convcliff/conv"

// alignment is what PyTorch declares for a whole allocation, in bytes.
const alignment = 32

var dataTypes = map[conv.DType]int32{
	conv.FP16: dataHalf, conv.BF16: dataBFloat16, conv.FP32: dataFloat, conv.FP64: dataDouble,
}

func computeType(d conv.DType) int32 {
	if d == conv.FP64 {
		return dataDouble
	}
	return dataFloat
}

// An operation names one pass's descriptor and attributes.
type operation struct {
	kind                       descriptorType
	alpha, beta, conv, w, x, y attribute
}

var operations = map[conv.Pass]operation{
	conv.Forward: {forwardDescriptor, attrForwardAlpha, attrForwardBeta,
		attrForwardConv, attrForwardW, attrForwardX, attrForwardY},
	conv.DataGrad: {dataGradDescriptor, attrDataGradAlpha, attrDataGradBeta,
		attrDataGradConv, attrDataGradW, attrDataGradX, attrDataGradY},
	conv.WeightGrad: {weightGradDescriptor, attrWeightGradAlpha, attrWeightGradBeta, attrWeightGradConv,
		attrWeightGradW, attrWeightGradX, attrWeightGradY},
}

// A tensorShape is a tensor's sizes, outermost first, and its packed strides in elements.
type tensorShape struct {
	rank          int
	dims, strides [2 + conv.MaxDims]int64
}

func packed(p *conv.Problem, outer, channels int64, spatial [conv.MaxDims]int64) tensorShape {
	t := tensorShape{rank: 2 + p.Dims, dims: [...]int64{outer, channels, spatial[0], spatial[1], spatial[2]}}
	step := int64(1)
	place := func(axis int) { t.strides[axis], step = step, step*t.dims[axis] }
	if p.Layout == conv.ChannelsLast {
		place(1)
	}
	for axis := t.rank - 1; axis >= 2; axis-- {
		place(axis)
	}
	if p.Layout != conv.ChannelsLast {
		place(1)
	}
	place(0)
	return t
}

// tensorShapes returns the shapes of the input, the weight and the output.
func tensorShapes(p *conv.Problem) (x, w, y tensorShape) {
	return packed(p, p.Batch, p.InChannels, p.Size),
		packed(p, p.OutChannels, p.InChannels/p.Groups, p.Kernel),
		packed(p, p.Batch, p.OutChannels, p.Output)
}

func (s *scope) tensor(id byte, dtype conv.DType, t tensorShape) descriptor {
	d := s.create(tensorDescriptor)
	set(s, d, attrTensorType, typeDataType, dataTypes[dtype])
	set(s, d, attrTensorDims, typeInt64, t.dims[:t.rank]...)
	set(s, d, attrTensorStrides, typeInt64, t.strides[:t.rank]...)
	set(s, d, attrTensorID, typeInt64, int64(id))
	set(s, d, attrTensorAlignment, typeInt64, int64(alignment))
	return s.finalize(d)
}

func (s *scope) convolution(p *conv.Problem) descriptor {
	d := s.create(convolutionDescriptor)
	set(s, d, attrConvCompute, typeDataType, computeType(p.DType))
	set(s, d, attrConvMode, typeConvMode, crossCorrelation)
	set(s, d, attrConvDims, typeInt64, int64(p.Dims))
	set(s, d, attrConvDilations, typeInt64, p.Dilation[:p.Dims]...)
	set(s, d, attrConvStrides, typeInt64, p.Stride[:p.Dims]...)
	set(s, d, attrConvPrePadding, typeInt64, p.Padding[:p.Dims]...)
	set(s, d, attrConvPostPadding, typeInt64, p.Padding[:p.Dims]...)
	return s.finalize(d)
}

// operation describes the problem as PyTorch does, with tensors named x, w and y.
func (s *scope) operation(p *conv.Problem) descriptor {
	x, w, y := tensorShapes(p)
	op := operations[p.Pass]
	d := s.create(op.kind)
	if p.DType == conv.FP64 {
		set(s, d, op.alpha, typeDouble, 1.0)
		set(s, d, op.beta, typeDouble, 0.0)
	} else {
		set(s, d, op.alpha, typeFloat, float32(1))
		set(s, d, op.beta, typeFloat, float32(0))
	}
	set(s, d, op.conv, typeDescriptor, s.convolution(p))
	set(s, d, op.w, typeDescriptor, s.tensor('w', p.DType, w))
	set(s, d, op.x, typeDescriptor, s.tensor('x', p.DType, x))
	set(s, d, op.y, typeDescriptor, s.tensor('y', p.DType, y))
	return s.finalize(d)
}
