package conv

// A DType is the element type of a convolution's tensors.
type DType string

// The element types.
const (
	FP16 DType = "fp16"
	BF16 DType = "bf16"
	FP32 DType = "fp32"
	FP64 DType = "fp64"
)

// Bytes returns the size of one element, or 0 for an unknown type.
func (d DType) Bytes() int64 {
	switch d {
	case FP16, BF16:
		return 2
	case FP32:
		return 4
	case FP64:
		return 8
	}
	return 0
}

// A Layout is the memory order of the input and the weight.
type Layout string

// The layouts.
const (
	Contiguous   Layout = "contiguous"
	ChannelsLast Layout = "channels_last"
)

// A PaddingMode says what the padding holds.
type PaddingMode string

// The padding modes.
const (
	Zeros     PaddingMode = "zeros"
	Reflect   PaddingMode = "reflect"
	Replicate PaddingMode = "replicate"
	Circular  PaddingMode = "circular"
)

// A Pass is what is computed.
type Pass string

// The passes.
const (
	Forward    Pass = "fwd"   // the output, with no autograd
	DataGrad   Pass = "dgrad" // the input's gradient
	WeightGrad Pass = "wgrad" // the gradients of the weight and the bias
	Train      Pass = "train" // the output, then every gradient
)

// Parts returns the three passes of a training step, in the order that they run, or else the pass itself.
func (p Pass) Parts() []Pass {
	if p == Train {
		return []Pass{Forward, DataGrad, WeightGrad}
	}
	return []Pass{p}
}

var (
	dtypes       = []DType{FP16, BF16, FP32, FP64}
	layouts      = []Layout{Contiguous, ChannelsLast}
	paddingModes = []PaddingMode{Zeros, Reflect, Replicate, Circular}
	passes       = []Pass{Forward, DataGrad, WeightGrad, Train}
)

// Other spellings, folded, and without a leading "torch.".
var (
	dtypeAliases = map[string]DType{
		"half": FP16, "float16": FP16, "f16": FP16, "bfloat16": BF16,
		"float": FP32, "float32": FP32, "f32": FP32, "single": FP32,
		"double": FP64, "float64": FP64, "f64": FP64,
	}
	layoutAliases = map[string]Layout{
		"ncdhw": Contiguous, "nchw": Contiguous, "ncw": Contiguous, "ncl": Contiguous,
		"contiguous_format": Contiguous, "channels_first": Contiguous,
		"ndhwc": ChannelsLast, "nhwc": ChannelsLast, "nwc": ChannelsLast, "nlc": ChannelsLast,
		"channels_last_3d": ChannelsLast,
	}
	paddingModeAliases = map[string]PaddingMode{"zero": Zeros}
	passAliases        = map[string]Pass{
		"forward": Forward, "fprop": Forward, "bwd_data": DataGrad, "bwd_filter": WeightGrad, "training": Train,
	}
)
