package errlog

import (
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/paste/plain"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// The errors are worded as PyTorch's libraries and public reports have them.
var symptomTexts = map[string]Code{
	"RuntimeError: Expected canUse32BitIndexMath(input) && canUse32BitIndexMath(output) to be true, but got false.": Limit,
	"RuntimeError: Input tensor is too large.": Limit,
	"at::cuda::blas::gemm<at::Half> argument m must be non-negative and less than 2147483647 but got 2147483648": Limit,
	"upsample_bilinear2d_nhwc only supports output tensors with less than INT_MAX elements":                      Limit,
	"Expected output.numel() <= std::numeric_limits<int32_t>::max() to be true, but got false.":                  Limit,
	"input tensor must fit into 32-bit index math":                                                               Limit,
	"CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`":                                 LibraryMemory,
	"RuntimeError: CUDA error: out of memory":                                                                    LibraryMemory,
	`RuntimeError: "replication_pad3d_cuda" not implemented for 'BFloat16'`:                                      MissingType,
	`RuntimeError: "upsample_nearest3d" not implemented for 'BFloat16'`:                                          MissingType,
	"CUDA error: an illegal memory access was encountered":                                                       IllegalAccess,
	"UserWarning: Plan failed with a cudnnException: CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: cudnnFinalize " +
		"Descriptor Failed cudnn_status: CUDNN_STATUS_NOT_SUPPORTED (Triggered internally at Conv_v8.cpp:919.)": Harmless,
	"torch.OutOfMemoryError: XPU out of memory. Tried to allocate 4.00 GiB.":                         NotCUDA,
	"torch.OutOfMemoryError: HIP out of memory. Tried to allocate 4.00 GiB.":                         NotCUDA,
	"MPS backend out of memory (MPS allocated: 5.00 GB). Tried to allocate 1.00 GB on private pool.": NotCUDA,
	"XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4096 bytes.":        NotPyTorch,
	"DefaultCPUAllocator: can't allocate memory: you tried to allocate 118281600000 bytes.":          HostMemory,
	"torch.OutOfMemoryError: Allocation on device":                                                   NoSize,
	"CUDA out of memory. Tried to allocate more than 1EB memory.":                                    CorruptSize,
	"cuDNN cannot be used for large non-batch-splittable convolutions":                               Fallback,
	"aten::slow_conv_dilated3d   98.2%":                                                              Fallback,
	"Unable to find a valid cuDNN algorithm to run convolution":                                      NoEngine,
	"GET was unable to find an engine to execute this computation":                                   NoEngine,
	"cuDNN error: CUDNN_STATUS_NOT_SUPPORTED":                                                        CuDNNError,
	"cuDNN error: CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED":                                            Installation,
	"Input type (torch.cuda.HalfTensor) and weight type (torch.cuda.FloatTensor) should be the same": Mismatch,
}

func TestSymptoms(t *testing.T) {
	for text, want := range symptomTexts {
		if got := Read(text).Symptoms; len(got) == 0 || got[0].Code != want {
			t.Errorf("%q gives %+v; want %s", text, got, want)
		}
	}
	for _, text := range []string{"", "loss is nan", "try:\n    run()\nexcept torch.cuda.OutOfMemoryError:\n    pass"} {
		if log := Read(text); log.Check() == nil {
			t.Errorf("%q gives %+v", text, log)
		}
	}
}

func TestOnlyTheGPUsRequestsAreRead(t *testing.T) {
	for text, code := range symptomTexts {
		if got := Read(text).OOMs; len(got) > 0 && code != NotCUDA && code != NotPyTorch {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

var systems = map[string]System{
	"PyTorch version: 2.2.2+cu121\nGPU models and configuration: GPU 0: NVIDIA GeForce RTX 4090\n" +
		"cuDNN version: Probably one of the following:\n/usr/lib/libcudnn.so.8.6.0\n[pip3] nvidia-cudnn-cu12==8.9.2.26": {
		Torch: "2.2.2", CuDNN: "8.9.2", GPUs: []string{"NVIDIA GeForce RTX 4090"}},
	"- **PyTorch Version:** 2.9.0+cu128\n- **Name:** cuda:0 NVIDIA GeForce RTX 3080 : cudaMallocAsync\n  - **VRAM Total:** 10736893952": {
		Torch: "2.9.0", GPUs: []string{"NVIDIA GeForce RTX 3080"}, TotalBytes: 10736893952, Async: true},
	"GPU 0: NVIDIA A100-SXM4-80GB\nGPU 1: NVIDIA A100-SXM4-80GB\nGPU 2: NVIDIA H100 80GB HBM3": {
		GPUs: []string{"NVIDIA A100-SXM4-80GB", "NVIDIA H100 80GB HBM3"}},
	"PyTorch version: 2.4.1+rocm6.1":                      {Torch: "2.4.1", NotCUDA: true},
	"torchvision==0.17.2\npytorch-lightning==2.1.0":       {},
	"try PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync": {},
}

func TestSystems(t *testing.T) {
	for text, want := range systems {
		if got := Read(text).System; !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v; want %+v", text, got, want)
		}
	}
}

func traceback(code string) string {
	return "Traceback (most recent call last):\n  File \"a.py\", line 8, in <module>\n    y = F.conv2d(x, w)\n" +
		"  File \"b.py\", line 712, in forward\n    " + code + "\ntorch.OutOfMemoryError: " + newForm
}

var tracebacks = map[string]string{
	traceback("return F.conv3d(\n           ^^^^^^^^^"):          "conv3d",
	traceback("out = F.scaled_dot_product_attention(q, k, v)"):   "attention",
	traceback("return Variable._execution_engine.run_backward("): "the backward pass",
	traceback("y = mine(x)"):                                     "",
	"Allocation on device\n## Stack Trace\n  File \"conv.py\", line 720, in f\n    return F.conv3d(\n## System Information": "conv3d",
	"Error occurred when executing VAEDecode:\n\nAllocation on device\n\nFile \"a.py\", line 1, in f\ng()\n" +
		"File \"conv.py\", line 456, in _conv_forward\nreturn F.conv2d(input, weight": "conv2d",
	newForm: "",
}

func TestTheFailingCall(t *testing.T) {
	for text, want := range tracebacks {
		log := Read(text)
		if got := (Reading{Log: log, OOM: append(log.OOMs, OOM{})[0]}).Call(); got.Name != want {
			t.Errorf("%q gives %+v; want %q", text, got, want)
		}
	}
}

func TestALongLogReadsLikeAShortOne(t *testing.T) {
	progress := strings.Repeat("epoch 3, step 1200, loss 0.2512\n", 20_000)
	parts := []string{"PyTorch version: 2.2.2\n", "Conv3d(4, 6, kernel_size=(3, 3, 3))\n", traceback("return F.conv3d(") + "\n"}
	long := strings.Join(parts, progress)
	if got, want := Read(long), Read(strings.Join(parts, "")); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got, err := paste.Layers(long); err != nil || len(got) != 1 || len(plain.Excerpt(long)) > len(long)/100 {
		t.Errorf("got %v, %v from %d bytes", got, err, len(plain.Excerpt(long)))
	}
}

func TestErrorsAsRealPyTorchRaisesThem(t *testing.T) {
	const program = `
import torch, traceback
net = torch.nn.Conv2d(4, 4, 3)
for x in torch.ones(1, 5, 8, 8), torch.ones(1, 4, 2, 2), torch.ones(8), torch.ones(1, 4, 8, 8).double():
    try:
        net(x)
    except RuntimeError:
        print(traceback.format_exc(), end="\f")
`
	printed, err := exec.Command(testenv.Python(t, "2.10"), "-c", program).Output()
	texts := strings.Split(strings.TrimSuffix(string(printed), "\f"), "\f")
	if err != nil || len(texts) != 4 {
		t.Fatalf("got %q, %v", printed, err)
	}
	for _, text := range texts {
		if log := Read(text); !log.Has(Mismatch) || log.Call.Name != "conv2d" {
			t.Errorf("%s gives %+v", text, log)
		}
	}
}

func TestProcesses(t *testing.T) {
	const head = "Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 24.00 GiB of which 1.00 GiB is free. "
	const tail = "Of the allocated memory 3.00 GiB is allocated by PyTorch, and 0 bytes is reserved by PyTorch but unallocated."
	for listed, want := range map[string][2]int64{
		"Process 4 has 19.00 GiB memory in use. Including non-PyTorch memory, this process has 4.00 GiB memory in use. ": {4, 19},
		// In a container, the process itself is listed by number.
		"Process 4 has 23.00 GiB memory in use. ":                                           {23, 0},
		"Process 4 has 19.00 GiB memory in use. Process 5 has 4.00 GiB memory in use. ":     {4, 19},
		"Including non-PyTorch memory, this process has 17179869184.00 GiB memory in use. ": {0, 0},
	} {
		o := Read(head + listed + tail).OOMs[0]
		if got := [2]int64{o.Process >> 30, o.Others >> 30}; got != want {
			t.Errorf("%q gives %v; want %v", listed, got, want)
		}
	}
}

// Whatever is pasted, figures are not negative, and all that is kept of the text is plain.
func FuzzRead(f *testing.F) {
	for _, seeds := range []any{messages, symptomTexts, systems, tracebacks} {
		for _, text := range reflect.ValueOf(seeds).MapKeys() {
			f.Add(text.String())
		}
	}
	plainSize := regexp.MustCompile(`^(\d+(\.\d+)? (bytes|[KMG]iB))?$`)
	plainNames := regexp.MustCompile(`^[\w .\[\]-]*$`)
	f.Fuzz(func(t *testing.T, text string) {
		log := Read(text)
		if s := log.System; !plainNames.MatchString(fmt.Sprint(s.Torch, s.CuDNN, s.GPUs)) || s.TotalBytes < 0 {
			t.Fatalf("got %+v", s)
		}
		for _, o := range log.OOMs {
			isBad := func(size Size) bool { return !plainSize.MatchString(size.String()) || size.Bytes() < 0 }
			sizes := []Size{o.Requested, o.Capacity, o.Allocated, o.Free, o.Allowed}
			if slices.ContainsFunc(sizes, isBad) || min(o.Cached, o.Process, o.Others) < 0 || !o.Requested.Known() {
				t.Fatalf("got %+v", o)
			}
		}
	})
}
