package logs

import (
	"cmp"
	"strings"

	"github.com/convcliff/convcliff/conv"
)

// knobNumbers is cudnnBackendKnobType_t. A log has a knob's name, and a plan's name has its number.
var knobNumbers = map[string]int64{
	"SPLIT_K": 0, "SWIZZLE": 1, "TILE_SIZE": 2, "USE_TEX": 3, "EDGE": 4, "KBLOCK": 5, "LDGA": 6, "LDGB": 7,
	"CHUNK_K": 8, "SPLIT_H": 9, "WINO_TILE": 10, "MULTIPLY": 11, "SPLIT_K_BUF": 12, "TILEK": 13, "STAGES": 14,
	"REDUCTION_MODE": 15, "CTA_SPLIT_K_MODE": 16, "SPLIT_K_SLC": 17, "IDX_MODE": 18, "SLICED": 19, "SPLIT_RS": 20,
	"SINGLEBUFFER": 21, "LDGC": 22, "SPECFILT": 23, "KERNEL_CFG": 24, "WORKSPACE": 25, "TILE_CGA": 26,
	"TILE_CGA_M": 27, "TILE_CGA_N": 28, "BLOCK_SIZE": 29, "OCCUPANCY": 30, "ARRAY_SIZE_PER_THREAD": 31,
	"NUM_C_PER_BLOCK": 32, "SPLIT_COLS": 33, "TILE_ROWS": 34, "TILE_COLS": 35, "LOAD_SIZE": 36, "CTA_COUNT": 37,
	"STREAM_K": 38, "SPLIT_P_SLC": 39, "TILE_M": 40, "TILE_N": 41, "WARP_SPEC_CFG": 42, "SWAP_AB": 43,
	"INPUT_TMA_ENABLE": 44, "OUTPUT_TMA_ENABLE": 45,
}

var cudnnTypes = map[string]conv.DType{
	"HALF": conv.FP16, "BFLOAT16": conv.BF16, "FLOAT": conv.FP32, "DOUBLE": conv.FP64,
}

// cudnnType reads a type as cuDNN or its frontend names it: "CUDNN_DATA_HALF" or "HALF".
func cudnnType(name string) string {
	name = strings.TrimPrefix(name, "CUDNN_DATA_")
	return cmp.Or(string(cudnnTypes[strings.ToUpper(name)]), strings.ToLower(identifier(name)))
}

// A cudnnFunction is one whose arguments describe a convolution.
type cudnnFunction struct {
	pass  conv.Pass // "" in the backend API, where the operation's descriptor tells
	stage Stage     // "" where it depends on the descriptor
	fused []string
}

// cudnnFunctions leaves out those that cuDNN logs of its own accord, such as
// cudnnBackendExecuteInternal, since they repeat the program's call.
var cudnnFunctions = map[string]cudnnFunction{
	"cudnnBackendFinalize": {},
	"cudnnBackendExecute":  {stage: Ran},

	"cudnnConvolutionForward":               {pass: conv.Forward, stage: Ran},
	"cudnnConvolutionBiasActivationForward": {pass: conv.Forward, stage: Ran, fused: []string{"bias", "activation"}},
	"cudnnConvolutionBackwardData":          {pass: conv.DataGrad, stage: Ran},
	"cudnnConvolutionBackwardFilter":        {pass: conv.WeightGrad, stage: Ran},

	// A program may fail while it is choosing, before it runs anything.
	"cudnnGetConvolutionForwardAlgorithm_v7":        {pass: conv.Forward, stage: Named},
	"cudnnGetConvolutionBackwardDataAlgorithm_v7":   {pass: conv.DataGrad, stage: Named},
	"cudnnGetConvolutionBackwardFilterAlgorithm_v7": {pass: conv.WeightGrad, stage: Named},
	"cudnnFindConvolutionForwardAlgorithm":          {pass: conv.Forward, stage: Named},
	"cudnnFindConvolutionBackwardDataAlgorithm":     {pass: conv.DataGrad, stage: Named},
	"cudnnFindConvolutionBackwardFilterAlgorithm":   {pass: conv.WeightGrad, stage: Named},
	"cudnnFindConvolutionForwardAlgorithmEx":        {pass: conv.Forward, stage: Named},
	"cudnnFindConvolutionBackwardDataAlgorithmEx":   {pass: conv.DataGrad, stage: Named},
	"cudnnFindConvolutionBackwardFilterAlgorithmEx": {pass: conv.WeightGrad, stage: Named},
}

// finalizedStages says what it means that a descriptor of each kind is finalised.
var finalizedStages = map[string]Stage{
	"CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR": Named,
	"CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR": Built,
}

// operationPasses has the backend API's operations, without their prefix and suffix.
var operationPasses = map[string]conv.Pass{
	"CONVOLUTION_FORWARD":         conv.Forward,
	"CONVOLUTION_BACKWARD_DATA":   conv.DataGrad,
	"CONVOLUTION_BACKWARD_FILTER": conv.WeightGrad,
}

// legacyAlgorithm turns "CUDNN_CONVOLUTION_FWD_ALGO_FFT" into "FFT", and "CUDNN_CONVOLUTION_BWD_DATA_ALGO_1"
// into "ALGO_1", as records have them. It is "" for anything else.
func legacyAlgorithm(constant string) string {
	_, name, _ := strings.Cut(identifier(constant), "_ALGO_")
	if len(name) == 1 {
		return "ALGO_" + name
	}
	return name
}
