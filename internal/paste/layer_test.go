package paste

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/usererr"
)

const (
	reproScript = `torch.backends.cudnn.benchmark = True
data = torch.randn([2, 8, 40, 40], dtype=torch.half, device='cuda', requires_grad=True)
net = torch.nn.Conv2d(8, 16, kernel_size=[3, 3], padding=[1, 1], stride=[2, 2], dilation=[1, 1], groups=1)
`
	paramsBlock = `ConvolutionParams
    memory_format = Contiguous
    data_type = CUDNN_DATA_HALF
    padding = [1, 1, 0]
    stride = [2, 2, 0]
    dilation = [1, 1, 0]
    groups = 1
    deterministic = false
    allow_tf32 = true
input: TensorDescriptor 0x1000
    type = CUDNN_DATA_HALF
    nbDims = 4
    dimA = 2, 8, 40, 40, 
    strideA = 12800, 1600, 40, 1, 
output: TensorDescriptor 0x2000
    type = CUDNN_DATA_HALF
    nbDims = 4
    dimA = 2, 16, 20, 20, 
    strideA = 6400, 400, 20, 1, 
weight: FilterDescriptor 0x3000
    type = CUDNN_DATA_HALF
    tensor_format = CUDNN_TENSOR_NCHW
    nbDims = 4
    dimA = 16, 8, 3, 3, 
Pointer addresses: 
`
)

var layers = map[string]string{
	"(up): Conv3d(48, 24, kernel_size=(3, 3, 3), stride=(1, 1, 1), padding=(1, 1, 1), bias=False, padding_mode=reflect)": `Conv3d(48, 24, 3, padding=1, bias=False, padding_mode="reflect")`,
	"Sequential(\n  (0): Conv1d(4, 8, kernel_size=(3,), stride=(1,), padding=same)\n  (1): BatchNorm1d(8, eps=1e-05)\n)": `Conv1d(4, 8, 3, padding="same")`,
	"(0-2): 3 x Conv2d(4, 4, kernel_size=(3, 5), stride=(1, 1), groups=4)":                                               "Conv2d(4, 4, (3, 5), groups=4)",
	"(0-2): 3 x Block(\n (0): Conv2d(4, 4, kernel_size=(1, 1))\n (pool): MaxPool2d(kernel_size=2, stride=2, padding=0))": "Conv2d(4, 4, 1)",
	"Causal(8, 8, kernel_size=(3, 3, 3), stride=(1, 2, 2), cache=True)":                                                  "Conv3d(8, 8, 3, stride=(1, 2, 2))",
	"LazyConv3d(0, 8, kernel_size=(3, 3, 3), stride=(1, 1, 1))":                                                          "Conv3d(0, 8, 3)",
	"nn.LazyConv2d(8, 3)": "Conv2d(0, 8, 3)",
	"self.up = nn.ConvTranspose3d(8, 4, 2, 2, 0, 1, 2, False, 3)":                 "ConvTranspose3d(8, 4, 2, stride=2, output_padding=1, dilation=3, groups=2, bias=False)",
	"nn.Conv2d(in_channels=3, out_channels=64, kernel_size=7, padding='same',\n)": `Conv2d(3, 64, 7, padding="same")`,
	"[rank0]: Conv3d(64, 3\n[rank0]: 2, kernel_size=(3,\n[rank0]: 3, 3))":         "Conv3d(64, 32, 3)",
}

func TestPrintedLayers(t *testing.T) {
	for text, want := range layers {
		if got, err := Layers(text); err != nil || len(got) != 1 || got[0].Normalize().Layer() != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestLayersAsRealPyTorchPrintsThem(t *testing.T) {
	want := []string{
		`Conv1d(4, 8, 4, padding="same", dilation=2, padding_mode="circular")`, "Conv2d(6, 6, (3, 5), stride=(2, 1), padding=(1, 2), groups=3, bias=False)",
		"ConvTranspose3d(8, 4, 3, stride=2, padding=1, output_padding=(1, 0, 1), dilation=2)", "ConvTranspose1d(2, 2, 2)",
	}
	program := "from torch.nn import *\nprint(Sequential(ReLU(), Linear(3, 4), ModuleList([" + want[0] + " for _ in range(3)]), " + strings.Join(want, ", ") + ", AvgPool3d(2)))"
	printed, err := exec.Command(testenv.Python(t, "2.10"), "-c", program).Output()
	if err != nil {
		t.Fatal(err)
	}
	got, err := Layers(string(printed))
	want = append(want[:1:1], want...)
	if err != nil || len(got) != len(want) {
		t.Fatalf("%s gives %v, %v", printed, got, err)
	}
	for i := range got {
		if layer := got[i].Normalize().Layer(); layer != want[i] {
			t.Errorf("got %s, want %s", layer, want[i])
		}
	}
}

func TestBlocks(t *testing.T) {
	const plain = "fp16 Conv2d(8, 16, 3, stride=2, padding=1, bias=False) on 2x8x40x40, fwd"
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(paramsBlock) }
	for text, want := range map[string]string{
		paramsBlock:                     plain,
		paramsBlock + paramsBlock:       plain,
		reproScript + paramsBlock:       plain + ", benchmark",
		reproScript + paramsBlock[:200]: "fp16 Conv2d(8, 16, 3, stride=2, padding=1) on 2x8x40x40, fwd, benchmark",
		edit("\n", "\r\n# "):            plain,
		edit("\n", `\n`):                plain,
		edit("Contiguous", "ChannelsLast", "= false", "= true", "= true", "= false"):                                                                                              plain + ", channels_last, no TF32, deterministic",
		edit("memory_format = Contiguous", "", "12800, 1600, 40, 1", "12800, 1, 320, 8"):                                                                                          plain + ", channels_last",
		edit("nbDims = 4", "nbDims = 5", "40, 40,", "9, 40, 40,", "3, 3,", "1, 3, 3,", ", 0]", ", 1]", "HALF", "BFLOAT16", "groups = 1", "groups = 2", "16, 8, 3", "16, 4, 1, 3"): "bf16 Conv3d(8, 16, (1, 3, 3), stride=(2, 2, 1), padding=1, groups=2, bias=False) on 2x8x9x40x40, fwd",
	} {
		if got, err := chosen(text, ""); err != nil || got.Normalize().String() != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
	for end := range strings.Index(paramsBlock, "3, 3, \nPointer") + len("3, 3,") {
		if got, err := Layers(paramsBlock[:end]); !usererr.IsBad(err) {
			t.Fatalf("cut at %d, it gives %v, %v", end, got, err)
		}
	}
}

func TestBadLayers(t *testing.T) {
	for text, want := range map[string]string{
		"Linear(in_features=3, out_features=4)":              "found no layer",
		"Conv3d(64, 32, kernel_size=(3, 3, 3), stride=(1, 1": "cut short",
		"Conv3d(64, 32)":                        "needs input channels",
		"Conv3d(64, 32, 3, padding_mode=$(id))": `"$" is not understood`,
		"Conv3d(64, width, 3)":                  `"width" is not a whole number`,
		strings.Replace(paramsBlock, "16, 8, 3, 3", "16, 7, 3, 3", 1): "the weight takes 7",
		strings.ReplaceAll(paramsBlock, "DATA_HALF", "DATA_INT8"):     "floating-point",
	} {
		if got, err := chosen(text, ""); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestSetInput(t *testing.T) {
	for text, want := range map[string]string{
		"2x64x5x6x7": "2x64x5x6x7", "torch.Size([2, 64, 5, 6, 7])": "2x64x5x6x7", "(64, 5, 6, 7)": "1x64x5x6x7",
		"2x63x5x6x7": "has 63 channels", "5x6x7": "takes 5", "0x64x5x6x7": "no elements",
	} {
		c := conv.New(64, 32, conv.Shape{1, 1, 1}, conv.Shape{1})
		err := SetInput(&c, text)
		got := c.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

// Whatever is pasted, a layer is spelt in words of our own, and an error is one printable line.
func FuzzLayers(f *testing.F) {
	for text := range layers {
		f.Add(text, "1x4x8x8")
	}
	for text := range understood {
		f.Add(text, "")
	}
	for text := range refused {
		f.Add(text, "1x4x8x8")
	}
	names := regexp.MustCompile(`^[\w.…-]*$`)
	f.Add(reproScript+paramsBlock, "torch.Size([2, 8, 40, 40])")
	plain := regexp.MustCompile(`^Conv(Transpose)?[123]d\(([\d, ()=]|stride|padding|output_padding|dilation|groups|bias=False|"same"|padding_mode="(reflect|replicate|circular)")*\)$`)
	f.Fuzz(func(t *testing.T, text, shape string) {
		cases, err := Layers(text)
		if (err == nil) == (len(cases) == 0) || err != nil && (!usererr.IsBad(err) || phrase.Printable(err.Error()) != err.Error()) {
			t.Fatalf("got %v, %v", cases, err)
		}
		if _, err := chosen(text, shape); err != nil && (!usererr.IsBad(err) || strings.ContainsAny(err.Error(), "\x1b\r")) {
			t.Fatalf("got %v", err)
		}
		for _, l := range cases {
			if !names.MatchString(l.Name + l.Subclass) {
				t.Fatalf("got %q and %q", l.Name, l.Subclass)
			}
			c := l.Case
			_ = SetInput(&c, shape)
			if c = c.Normalize(); c.Validate() == nil && !plain.MatchString(c.Layer()) {
				t.Fatalf("got %s", c.Layer())
			}
		}
	})
}
