package logs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
)

// A kernel is what the name of one on the GPU tells. The words below are from public traces of H100 and A100
// cards (AMD-AGI/TraceLens, facebookresearch/HolisticTraceAnalysis), and from the names in cuDNN and PyTorch.
type kernel struct {
	// name is an identifier: the function's own, without its namespaces, template or arguments.
	name string
	// pass is the gradient that it computes, or "" if the name does not tell.
	pass        conv.Pass
	tensorCores *bool
	// isHelper is true if it only prepares, moves or adds up data.
	isHelper bool
	// isNative is true if only PyTorch's own convolutions launch it.
	isNative bool
}

var (
	helperWords = strings.Fields("memset memcpy nchwtonhwc nhwctonchw addpadding converttensor transform transpose " +
		"foldednhwc tofolded offsets scalepacked elementwise reduce init_device_workspace setzero")
	nativeWords = strings.Fields("vol2col col2vol vol2im im2col_kernel col2im_kernel conv_depthwise")

	// A kernel with a word of each list, such as an "xmma" one that ends in "ffma", has no tensor cores.
	plainCoreWords = strings.Fields("ffma simt scudnn hcudnn dcudnn sgemm hgemm dgemm cgemm gemv convolve wgrad_alg " +
		"dgrad_engine dgrad_alg dgrad2d wgrad2d grouped_direct c1_k1 fft")
	tensorCoreWords = strings.Fields("tensorop tensor16x8 tensor8x8 hmma wmma gmma 16816 s1688 h1688 s884 h884 tf32 " +
		"f16f16 bf16bf16 warpgroupsize nvjet")

	// A transposed convolution's data gradient is a forward kernel.
	dataGradWords   = strings.Fields("dgrad fprop depthwise2d_backward backward_input")
	weightGradWords = strings.Fields("wgrad grad_weight backward_weight")
)

func hasWord(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// kernelName finds the function in "void ns::name<T>(args)". CUTLASS's are all "Kernel<name>".
var kernelName = regexp.MustCompile(
	`^(?:void )?(?:\w+::|\(anonymous namespace\)::|Kernel2?<|device_kernel<)*(\w{1,160})`)

func newKernel(fullName string) *kernel {
	k := &kernel{name: "unknown"}
	if m := kernelName.FindStringSubmatch(fullName); m != nil {
		k.name = strings.Clone(m[1])
	}
	short, full := strings.ToLower(k.name), strings.ToLower(fullName)
	k.isNative = hasWord(short, nativeWords) && !strings.Contains(full, "cudnn")
	k.isHelper = hasWord(short, helperWords) && !strings.Contains(short, "gemm")
	switch {
	case k.isHelper:
		return k
	case hasWord(short, plainCoreWords):
		k.tensorCores = new(false)
	case hasWord(full, tensorCoreWords):
		k.tensorCores = new(true)
	case hasWord(full, plainCoreWords):
		k.tensorCores = new(false)
	}
	if hasWord(full, weightGradWords) {
		k.pass = conv.WeightGrad
	} else if hasWord(full, dataGradWords) {
		k.pass = conv.DataGrad
	}
	return k
}

// algorithm is the name without what only tunes the kernel.
func (k *kernel) algorithm() string {
	const longest = 80
	name, _, _ := strings.Cut(k.name, "_tilesize")
	return name[:min(len(name), longest)]
}
