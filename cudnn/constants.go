package cudnn

import "github.com/convcliff/convcliff/conv"

// Our own copies of the values in NVIDIA's headers. Each comment gives NVIDIA's name,
// from which the ABI test is generated, and "(9)" after one that cuDNN 8 lacks.

type descriptorType int32

const (
	convolutionDescriptor descriptorType = 1  // CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR
	engineDescriptor      descriptorType = 2  // CUDNN_BACKEND_ENGINE_DESCRIPTOR
	configDescriptor      descriptorType = 3  // CUDNN_BACKEND_ENGINECFG_DESCRIPTOR
	heuristicDescriptor   descriptorType = 4  // CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR
	planDescriptor        descriptorType = 5  // CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR
	knobDescriptor        descriptorType = 7  // CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR
	forwardDescriptor     descriptorType = 10 // CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR
	weightGradDescriptor  descriptorType = 11 // CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR
	dataGradDescriptor    descriptorType = 12 // CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR
	graphDescriptor       descriptorType = 15 // CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR
	packDescriptor        descriptorType = 16 // CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR
	tensorDescriptor      descriptorType = 17 // CUDNN_BACKEND_TENSOR_DESCRIPTOR
	deviceDescriptor      descriptorType = 38 // CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR (9)
)

type attribute int32

const (
	attrConvCompute     attribute = 100  // CUDNN_ATTR_CONVOLUTION_COMP_TYPE
	attrConvMode        attribute = 101  // CUDNN_ATTR_CONVOLUTION_CONV_MODE
	attrConvDilations   attribute = 102  // CUDNN_ATTR_CONVOLUTION_DILATIONS
	attrConvStrides     attribute = 103  // CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES
	attrConvPostPadding attribute = 104  // CUDNN_ATTR_CONVOLUTION_POST_PADDINGS
	attrConvPrePadding  attribute = 105  // CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS
	attrConvDims        attribute = 106  // CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS
	attrHeurMode        attribute = 200  // CUDNN_ATTR_ENGINEHEUR_MODE
	attrHeurGraph       attribute = 201  // CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH
	attrHeurResults     attribute = 202  // CUDNN_ATTR_ENGINEHEUR_RESULTS
	attrHeurDevice      attribute = 204  // CUDNN_ATTR_ENGINEHEUR_DEVICEPROP (9)
	attrConfigEngine    attribute = 300  // CUDNN_ATTR_ENGINECFG_ENGINE
	attrConfigKnobs     attribute = 302  // CUDNN_ATTR_ENGINECFG_KNOB_CHOICES
	attrConfigWorkspace attribute = 303  // CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE (9)
	attrPlanHandle      attribute = 400  // CUDNN_ATTR_EXECUTION_PLAN_HANDLE
	attrPlanConfig      attribute = 401  // CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG
	attrPlanWorkspace   attribute = 402  // CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE
	attrPlanDevice      attribute = 407  // CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP (9)
	attrKnobType        attribute = 600  // CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE
	attrKnobValue       attribute = 601  // CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE
	attrForwardAlpha    attribute = 700  // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA
	attrForwardBeta     attribute = 701  // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA
	attrForwardConv     attribute = 702  // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC
	attrForwardW        attribute = 703  // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W
	attrForwardX        attribute = 704  // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X
	attrForwardY        attribute = 705  // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y
	attrDataGradAlpha   attribute = 706  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA
	attrDataGradBeta    attribute = 707  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA
	attrDataGradConv    attribute = 708  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC
	attrDataGradW       attribute = 709  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W
	attrDataGradX       attribute = 710  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX
	attrDataGradY       attribute = 711  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY
	attrWeightGradAlpha attribute = 712  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA
	attrWeightGradBeta  attribute = 713  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA
	attrWeightGradConv  attribute = 714  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC
	attrWeightGradW     attribute = 715  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW
	attrWeightGradX     attribute = 716  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X
	attrWeightGradY     attribute = 717  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY
	attrGraphHandle     attribute = 800  // CUDNN_ATTR_OPERATIONGRAPH_HANDLE
	attrGraphOps        attribute = 801  // CUDNN_ATTR_OPERATIONGRAPH_OPS
	attrGraphEngines    attribute = 802  // CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT
	attrTensorAlignment attribute = 900  // CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT
	attrTensorType      attribute = 901  // CUDNN_ATTR_TENSOR_DATA_TYPE
	attrTensorDims      attribute = 902  // CUDNN_ATTR_TENSOR_DIMENSIONS
	attrTensorStrides   attribute = 903  // CUDNN_ATTR_TENSOR_STRIDES
	attrTensorID        attribute = 906  // CUDNN_ATTR_TENSOR_UNIQUE_ID
	attrPackIDs         attribute = 1000 // CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS
	attrPackPointers    attribute = 1001 // CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS
	attrPackWorkspace   attribute = 1003 // CUDNN_ATTR_VARIANT_PACK_WORKSPACE
	attrEngineGraph     attribute = 1300 // CUDNN_ATTR_ENGINE_OPERATION_GRAPH
	attrEngineIndex     attribute = 1301 // CUDNN_ATTR_ENGINE_GLOBAL_INDEX
	attrEngineNumerics  attribute = 1303 // CUDNN_ATTR_ENGINE_NUMERICAL_NOTE
	attrEngineBehavior  attribute = 1305 // CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE
	attrEngineDevice    attribute = 1307 // CUDNN_ATTR_ENGINE_DEVICEPROP (9)
	attrDeviceHandle    attribute = 2701 // CUDNN_ATTR_DEVICEPROP_HANDLE (9)
	attrDeviceJSON      attribute = 2702 // CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION (9)
)

type valueType int32

const (
	typeHandle     valueType = 0  // CUDNN_TYPE_HANDLE
	typeDataType   valueType = 1  // CUDNN_TYPE_DATA_TYPE
	typeInt64      valueType = 3  // CUDNN_TYPE_INT64
	typeFloat      valueType = 4  // CUDNN_TYPE_FLOAT
	typeDouble     valueType = 5  // CUDNN_TYPE_DOUBLE
	typePointer    valueType = 6  // CUDNN_TYPE_VOID_PTR
	typeConvMode   valueType = 7  // CUDNN_TYPE_CONVOLUTION_MODE
	typeHeurMode   valueType = 8  // CUDNN_TYPE_HEUR_MODE
	typeKnob       valueType = 9  // CUDNN_TYPE_KNOB_TYPE
	typeNumerics   valueType = 11 // CUDNN_TYPE_NUMERICAL_NOTE
	typeDescriptor valueType = 15 // CUDNN_TYPE_BACKEND_DESCRIPTOR
	typeBehavior   valueType = 19 // CUDNN_TYPE_BEHAVIOR_NOTE
	typeChar       valueType = 24 // CUDNN_TYPE_CHAR
)

const (
	dataFloat    int32 = 0 // CUDNN_DATA_FLOAT
	dataDouble   int32 = 1 // CUDNN_DATA_DOUBLE
	dataHalf     int32 = 2 // CUDNN_DATA_HALF
	dataBFloat16 int32 = 9 // CUDNN_DATA_BFLOAT16

	crossCorrelation int32 = 1 // CUDNN_CROSS_CORRELATION

	heuristicInstant  int32 = 0 // CUDNN_HEUR_MODE_INSTANT
	heuristicFallback int32 = 2 // CUDNN_HEUR_MODE_FALLBACK
	heuristicA        int32 = 3 // CUDNN_HEUR_MODE_A

	noteTensorCore       int32 = 0 // CUDNN_NUMERICAL_NOTE_TENSOR_CORE
	noteDownConvert      int32 = 1 // CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS
	noteReducedPrecision int32 = 2 // CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION
	noteFFT              int32 = 3 // CUDNN_NUMERICAL_NOTE_FFT
	noteNondeterministic int32 = 4 // CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC
	noteWinograd         int32 = 5 // CUDNN_NUMERICAL_NOTE_WINOGRAD

	behaviorRuntimeCompiled int32 = 0 // CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION
)

// The statuses that tell an engine which cannot start here from one which does not suit a problem.
const (
	statusSublibraryFailed    status = 1008 // CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED (9)
	statusWrongDriver         status = 3005 // CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER (9)
	statusPrerequisiteMissing status = 3008 // CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING (9)
	statusSublibraryMissing   status = 3009 // CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE (9)
	statusFirstInternalError  status = 4000 // CUDNN_STATUS_INTERNAL_ERROR (9)
)

// The legacy API.
const (
	formatNCHW int32 = 0 // CUDNN_TENSOR_NCHW
	formatNHWC int32 = 1 // CUDNN_TENSOR_NHWC

	mathDefault     int32 = 0 // CUDNN_DEFAULT_MATH
	mathTensorOp    int32 = 1 // CUDNN_TENSOR_OP_MATH
	mathDownConvert int32 = 2 // CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION
	mathFMA         int32 = 3 // CUDNN_FMA_MATH

	deterministic int32 = 1 // CUDNN_DETERMINISTIC
)

// algorithms names the legacy API's algorithms, by pass and number.
var algorithms = map[conv.Pass][]string{
	conv.Forward: {
		0: "IMPLICIT_GEMM",         // CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM
		1: "IMPLICIT_PRECOMP_GEMM", // CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM
		2: "GEMM",                  // CUDNN_CONVOLUTION_FWD_ALGO_GEMM
		3: "DIRECT",                // CUDNN_CONVOLUTION_FWD_ALGO_DIRECT
		4: "FFT",                   // CUDNN_CONVOLUTION_FWD_ALGO_FFT
		5: "FFT_TILING",            // CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING
		6: "WINOGRAD",              // CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD
		7: "WINOGRAD_NONFUSED",     // CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED
	},
	conv.DataGrad: {
		0: "ALGO_0",            // CUDNN_CONVOLUTION_BWD_DATA_ALGO_0
		1: "ALGO_1",            // CUDNN_CONVOLUTION_BWD_DATA_ALGO_1
		2: "FFT",               // CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT
		3: "FFT_TILING",        // CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING
		4: "WINOGRAD",          // CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD
		5: "WINOGRAD_NONFUSED", // CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED
	},
	conv.WeightGrad: {
		0: "ALGO_0",            // CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0
		1: "ALGO_1",            // CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1
		2: "FFT",               // CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT
		3: "ALGO_3",            // CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3
		4: "WINOGRAD",          // CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD
		5: "WINOGRAD_NONFUSED", // CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED
		6: "FFT_TILING",        // CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING
	},
}
