package torch

import (
	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
)

type backend int

const (
	viaCuDNN backend = iota
	depthwise
	slow2D
	slowDilated
	slowTransposed
)

// kernels names each back end in 2 and 3 dimensions, as aten does.
var kernels = [...][2]string{
	depthwise:      {"conv_depthwise2d", "conv_depthwise3d"},
	slow2D:         {"slow_conv2d"},
	slowDilated:    {"slow_conv_dilated2d", "slow_conv_dilated3d"},
	slowTransposed: {"slow_conv_transpose2d", "slow_conv_transpose3d"},
}

// The IDs of the rules that force a back end or a later plan.
const (
	RuleDisabled              = "cudnn-disabled"
	RuleIndex32               = "32-bit-index"
	RuleHalf3D                = "half-3d"
	RuleBF16                  = "bf16"
	RuleDeterministicDilation = "deterministic-dilation"
	RuleOutputPadding         = "output-padding"
	RuleDepthwise             = "depthwise"
	RuleDepthwise64           = "depthwise-64-bit"
	RuleErratum               = "erratum"
	RuleWorkspaceMemory       = "workspace-does-not-fit"
	RuleWorkspaceLimit        = "workspace-limit"
)

// choose picks the back end and its layout, as select_conv_backend does.
func (o *operator) choose(x, w Tensor) {
	p := &o.problem
	if o.env.Release.Bare() {
		p.Layout = layoutIf(x.channelsLast())
		return
	}
	o.useLayout(suggestsLast(x, o.x) || suggestsLast(w, o.w))
	var rule string
	switch {
	case o.direct:
		return
	case !o.transposed && p.Groups > 1 && p.Groups == p.InChannels:
		o.backend, rule = depthwise, o.depthwiseVeto()
	case o.transposed:
		o.backend, rule = slowTransposed, o.veto()
	case p.Dims == 3 || o.dilated():
		o.backend, rule = slowDilated, o.veto()
	default:
		o.backend, rule = slow2D, o.veto()
	}
	if o.cudnnOff {
		rule = RuleDisabled
	}
	if rule == "" {
		o.backend = viaCuDNN
		return
	}
	o.Native, o.Kernel, p.Layout = true, kernels[o.backend][p.Dims-2], conv.Contiguous
	if o.Rule == nil {
		o.explain(rule)
	}
}

func layoutIf(channelsLast bool) conv.Layout {
	if channelsLast {
		return conv.ChannelsLast
	}
	return conv.Contiguous
}

// suggestsLast is false for one element a sample, whose strides are all 1 in either layout.
func suggestsLast(t Tensor, size product) bool {
	return t.channelsLast() && (size[1] > 1 || size[2] > 1)
}

func (o *operator) dilated() bool { return !conv.Shape(o.problem.Dilation[:o.problem.Dims]).All(1) }

// sample returns the elements in one sample of the input or of the output, whichever has more.
func (o *operator) sample() int64 { return max(o.x[1]*o.x[2], o.y[1]*o.y[2]) }

// veto returns the ID of the rule that keeps the convolution from cuDNN, or "".
func (o *operator) veto() string {
	p, r := &o.problem, o.rules
	contiguous := p.Layout == conv.Contiguous
	switch {
	case o.sample() > maxIndex && !r.limitLifted.has(o.cudnn):
		return RuleIndex32
	case r.half3DVetoed.has(o.cudnn) && p.Dims == 3 && o.x[3] == 2 && contiguous && o.w[2] > 1:
		return RuleHalf3D
	case p.DType == conv.BF16 && (r.legacyAPI || o.env.DeviceVer < 800):
		return RuleBF16
	case r.deterministicDilationVetoed && p.Deterministic && contiguous && o.dilated():
		return RuleDeterministicDilation
	case o.outputPadded:
		return RuleOutputPadding
	}
	return ""
}

// depthwiseVeto is veto for a depthwise convolution, which is native unless there is a reason.
func (o *operator) depthwiseVeto() string {
	r, last := o.rules, o.problem.Layout == conv.ChannelsLast
	if r.hugeDepthwise == hugeDepthwiseByTensor && max(o.x.elements(), o.w.elements()) >= maxIndex {
		switch {
		case last && r.hugeDepthwiseBug.has(o.cudnn):
			return RuleDepthwise64
		case !r.limitLifted.has(o.cudnn):
			return RuleDepthwise
		}
		return ""
	}
	switch {
	case last && r.depthwiseLastFree:
		return ""
	case r.hugeDepthwise == hugeDepthwiseBySample && o.sample() > maxIndex && r.limitLifted.has(o.cudnn):
		return ""
	case last || o.depthwiseIsFaster():
		return o.veto()
	}
	return RuleDepthwise
}

// depthwiseIsFaster is PyTorch's table of the contiguous depthwise convolutions that it gives to cuDNN.
func (o *operator) depthwiseIsFaster() bool {
	p := &o.problem
	height, width, filter, stride := p.Size[0], p.Size[1], p.Kernel[1], p.Stride[1]
	switch {
	case p.DType != conv.FP16 || p.Dims != 2 || o.dilated() || p.InChannels < 32 || o.env.DeviceVer < 700:
		return false
	case height != 1 && p.Stride[0] != stride:
		return false
	case height == 1 && stride == 1:
		return true
	case p.Kernel[0] != filter || filter != 1 && filter != 3 && filter != 5 || width < 7 || stride > 2:
		return false
	case stride == 1:
		return true
	case p.Batch == 1:
		return filter != 1 || width <= 28
	case filter == 1:
		return p.Batch <= 16 && p.InChannels >= 128 && width == 7
	}
	return p.InChannels >= 512 || p.InChannels >= 256 && width >= 28
}

// explain words a rule that forced a native kernel.
func (o *operator) explain(rule string) {
	version, p := o.env.Release.Version, &o.problem
	cudnn := o.env.Release.CuDNN // Its users have this one, even where it was built against an older.
	if o.rules.seesLoaded {
		cudnn = spell(o.cudnn)
	}
	say := func(format string, args ...any) { o.because(rule, "pytorch", format, args...) }
	switch rule {
	case RuleDisabled:
		say("torch.backends.cudnn.enabled is false, so PyTorch does not call cuDNN.")
	case RuleIndex32:
		which := phrase.Either(o.x[1]*o.x[2] < o.sample(), "output", "input")
		say("One %s sample has %d elements, past the 32-bit limit of %d, so PyTorch %s does not call cuDNN.",
			which, o.sample(), maxIndex, version)
	case RuleHalf3D:
		say("PyTorch %s does not call cuDNN %s for a contiguous %s 3d convolution.", version, cudnn, p.DType)
	case RuleBF16:
		if o.rules.legacyAPI {
			say("PyTorch %s does not call cuDNN for bf16.", version)
		} else {
			say("PyTorch does not call cuDNN for bf16 below compute capability 8.0, and this GPU has %d.%d.",
				o.env.DeviceVer/100, o.env.DeviceVer%100/10)
		}
	case RuleDeterministicDilation:
		say("PyTorch %s does not call cuDNN for a contiguous dilated convolution that must be deterministic.", version)
	case RuleOutputPadding:
		say("PyTorch does not call cuDNN when the output padding is as large as the stride, %v.",
			conv.Shape(p.Stride[p.Dims-o.dims:p.Dims]).String())
	case RuleDepthwise64:
		say("The input has %d elements, too many for 32-bit indices, "+
			"and PyTorch %s does not give cuDNN %s such a channels-last depthwise convolution.",
			o.x.elements(), version, cudnn)
	default:
		say("PyTorch %s uses its own kernel for this %s depthwise convolution of %d channels.",
			version, p.DType, p.InChannels)
	}
}
