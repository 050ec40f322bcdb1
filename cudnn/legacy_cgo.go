//go:build linux && cgo

package cudnn

// #include "live.h"
import "C"

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
)

// A legacy holds a problem's descriptors for the legacy API, set as PyTorch sets them.
type legacy struct {
	*handle
	problem conv.Problem
	x, y    C.dnn_tensor
	w       C.dnn_filter
	conv    C.dnn_convolution
}

func ints(values []int64) *C.int {
	return &each.Map(values, func(v int64) C.int { return C.int(v) })[0]
}

func (h *handle) describe(p *conv.Problem) (*legacy, error) {
	x, w, y := tensorShapes(p)
	if slices.Max(slices.Concat(p.Padding[:], p.Stride[:], p.Dilation[:])) > math.MaxInt32 ||
		max(conv.Shape(x.dims[:x.rank]).Volume(), conv.Shape(w.dims[:w.rank]).Volume(),
			conv.Shape(y.dims[:y.rank]).Volume()) > math.MaxInt32 {
		return nil, errors.New("the legacy API has 32-bit indices")
	}
	var xd, yd C.dnn_tensor
	var wd C.dnn_filter
	var cd C.dnn_convolution
	s := cmp.Or(
		C.call_cudnnCreateTensorDescriptor(h.table, &xd), C.call_cudnnCreateTensorDescriptor(h.table, &yd),
		C.call_cudnnCreateFilterDescriptor(h.table, &wd), C.call_cudnnCreateConvolutionDescriptor(h.table, &cd))
	l := &legacy{handle: h, problem: *p, x: xd, y: yd, w: wd, conv: cd}
	format, kind := formatNCHW, mathDefault
	if p.DType.Bytes() == 2 {
		kind = mathTensorOp
	}
	if p.Layout == conv.ChannelsLast {
		format = formatNHWC
	}
	if data, rank := C.dnn_data(dataTypes[p.DType]), C.int(x.rank); s == 0 {
		s = cmp.Or(
			C.call_cudnnSetTensorNdDescriptor(h.table, xd, data, rank, ints(x.dims[:]), ints(x.strides[:])),
			C.call_cudnnSetTensorNdDescriptor(h.table, yd, data, rank, ints(y.dims[:]), ints(y.strides[:])),
			C.call_cudnnSetFilterNdDescriptor(h.table, wd, data, C.dnn_format(format), rank, ints(w.dims[:])),
			C.call_cudnnSetConvolutionNdDescriptor(h.table, cd, C.int(p.Dims),
				ints(p.Padding[:]), ints(p.Stride[:]), ints(p.Dilation[:]),
				C.dnn_mode(crossCorrelation), C.dnn_data(computeType(p.DType))),
			C.call_cudnnSetConvolutionGroupCount(h.table, cd, C.int(p.Groups)),
			l.setMath(kind))
	}
	if s != 0 {
		l.destroy()
		return nil, h.check("describe the convolution", s)
	}
	return l, nil
}

func (l *legacy) setMath(kind int32) C.dnn_status {
	if l.problem.NoTensorCores {
		kind = mathFMA // The default would allow TF32.
	}
	return C.call_cudnnSetConvolutionMathType(l.table, l.conv, C.dnn_math(kind))
}

func (l *legacy) destroy() {
	for _, tensor := range [...]C.dnn_tensor{l.x, l.y} {
		if tensor != 0 {
			C.call_cudnnDestroyTensorDescriptor(l.table, tensor)
		}
	}
	if l.w != 0 {
		C.call_cudnnDestroyFilterDescriptor(l.table, l.w)
	}
	if l.conv != 0 {
		C.call_cudnnDestroyConvolutionDescriptor(l.table, l.conv)
	}
	l.x, l.y, l.w, l.conv = 0, 0, 0, 0
}

func (l *legacy) ranking() []C.dnn_ranking {
	// PyTorch asks for as many as cuDNN implements, and it has no WINOGRAD for the weight gradient.
	list := make([]C.dnn_ranking, len(algorithms[l.problem.Pass]))
	room := C.int(len(list))
	var n C.int
	var s C.dnn_status
	switch l.problem.Pass {
	case conv.Forward:
		s = C.call_cudnnGetConvolutionForwardAlgorithm_v7(l.table, l.self, l.x, l.w, l.conv, l.y, room, &n, &list[0])
	case conv.DataGrad:
		s = C.call_cudnnGetConvolutionBackwardDataAlgorithm_v7(l.table, l.self, l.w, l.y, l.conv, l.x, room, &n, &list[0])
	default:
		s = C.call_cudnnGetConvolutionBackwardFilterAlgorithm_v7(l.table, l.self, l.x, l.y, l.conv, l.w, room-1, &n, &list[0])
	}
	if s != 0 {
		return nil
	}
	return list[:max(0, min(n, room))]
}

func (h *handle) algorithms(p *conv.Problem) (plans []Plan) {
	l, err := h.describe(p)
	if err != nil {
		return nil
	}
	defer l.destroy()
	for _, r := range l.ranking() {
		if plan, ok := l.plan(r); ok && !slices.Contains(plans, plan) {
			plans = append(plans, plan)
		}
	}
	return plans
}

// plan reads an entry of the ranking, unless cuDNN refuses it or the problem forbids it.
func (l *legacy) plan(r C.dnn_ranking) (Plan, bool) {
	names := algorithms[l.problem.Pass]
	if r.status != 0 || r.algo < 0 || int(r.algo) >= len(names) ||
		int32(r.mathType) == mathDownConvert || r.memory > math.MaxInt64 {
		return Plan{}, false
	}
	plan := Plan{
		Name: names[r.algo], Engine: int64(r.algo), Workspace: int64(r.memory), Legacy: true,
		FFT: strings.HasPrefix(names[r.algo], "FFT"), Winograd: strings.HasPrefix(names[r.algo], "WINOGRAD"),
		TensorCores: int32(r.mathType) == mathTensorOp, Nondeterministic: int32(r.determinism) != deterministic,
	}
	return plan, plan.allowedFor(&l.problem)
}

func (h *handle) prepare(p *conv.Problem, plan Plan) (*Kernel, error) {
	l, err := h.describe(p)
	if err != nil {
		return nil, err
	}
	// An algorithm's number names a kernel, and its workspace, only with the kind of math that it was ranked with.
	err = errNotRanked(plan)
	for _, r := range l.ranking() {
		if ranked, ok := l.plan(r); ok && ranked == plan {
			err = h.check("set the kind of math", l.setMath(int32(r.mathType)))
			break
		}
	}
	if err != nil {
		l.destroy()
		return nil, err
	}
	return &Kernel{run: func(b Buffers) error { return l.run(plan, b) }, close: l.destroy}, nil
}

func (l *legacy) run(plan Plan, b Buffers) error {
	one, zero := unsafe.Pointer(new(float32(1))), unsafe.Pointer(new(float32(0)))
	if l.problem.DType == conv.FP64 {
		one, zero = unsafe.Pointer(new(1.0)), unsafe.Pointer(new(0.0))
	}
	scratch, size := C.dnn_out(b.Workspace), C.size_t(plan.Workspace)
	var s C.dnn_status
	switch l.problem.Pass {
	case conv.Forward:
		s = C.call_cudnnConvolutionForward(l.table, l.self, one, l.x, C.dnn_in(b.X), l.w, C.dnn_in(b.W), l.conv,
			C.dnn_forward_algorithm(plan.Engine), scratch, size, zero, l.y, C.dnn_out(b.Y))
	case conv.DataGrad:
		s = C.call_cudnnConvolutionBackwardData(l.table, l.self, one, l.w, C.dnn_in(b.W), l.y, C.dnn_in(b.Y), l.conv,
			C.dnn_data_algorithm(plan.Engine), scratch, size, zero, l.x, C.dnn_out(b.X))
	default:
		s = C.call_cudnnConvolutionBackwardFilter(l.table, l.self, one, l.x, C.dnn_in(b.X), l.y, C.dnn_in(b.Y), l.conv,
			C.dnn_filter_algorithm(plan.Engine), scratch, size, zero, l.w, C.dnn_out(b.W))
	}
	return l.check("run "+plan.Name, s)
}
