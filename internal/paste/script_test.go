package paste

import (
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/usererr"
)

// chosen returns the layer of a text, given an input or "", and the keys that flags give.
func chosen(text, shape string, keys ...string) (Layer, error) {
	layers, err := Layers(text)
	if err != nil {
		return Layer{}, err
	}
	return Choose(layers, Given{Input: shape, Has: func(key string) bool { return slices.Contains(keys, key) }})
}

const (
	made   = "x = torch.randn(2, 4, 8, 8)\nnet = nn.Conv2d(4, 6, 3)\n"
	onMade = " Conv2d(4, 6, 3) on 2x4x8x8, "
)

var understood = map[string]string{
	made + "net(x)":                      "fp32" + onMade + "fwd",
	made:                                 "fp32" + onMade + "fwd",
	made + "net(x).sum().backward()":     "fp32" + onMade + "train",
	made + "# net(x).sum().backward()":   "fp32" + onMade + "fwd",
	made + "# net.half()\nnet(x)":        "fp32" + onMade + "fwd",
	made + "net.cuda().half()(x.half())": "fp16" + onMade + "fwd",
	made + "d = torch.bfloat16\nnet.to(device, d)\nnet(x.to('cuda', dtype=d))":                        "bf16" + onMade + "fwd",
	made + "net(x.to(memory_format=torch.channels_last))":                                             "fp32" + onMade + "fwd, channels_last",
	made + "with torch.autocast('cuda', dtype=torch.bfloat16):\n    net(x)":                           "bf16" + onMade + "fwd",
	made + "with torch.autocast('cuda', enabled=False):\n    net(x)":                                  "fp32" + onMade + "fwd",
	made + "torch.backends.cudnn.benchmark = True\nfor i in range(3):\n    net(x)":                    "fp32" + onMade + "fwd, benchmark",
	"torch.set_default_dtype(torch.float64)\n" + made + "net(x)":                                      "fp64" + onMade + "fwd",
	">>> x = torch.randn(2, 4, 8, 8).half()\n>>> nn.Conv2d(4, 6, 3).half()(x)":                        "fp16" + onMade + "fwd",
	"n, c = 2, 2**2\nk = 31\nnn.Conv2d(c, c * 3 - 6, k, padding=k // 2)(torch.ones(n, c, *(8,) * 2))": "fp32 Conv2d(4, 6, 31, padding=15) on 2x4x8x8, fwd",
	"F.conv1d(torch.rand(2, 4, 9), torch.rand(6, 2, 3), None, 2, groups=2)":                           "fp32 Conv1d(4, 6, 3, stride=2, groups=2, bias=False) on 2x4x9, fwd",
	`{"cells": [{"cell_type": "markdown", "source": "nn.Conv3d(1, 1, 1)"}, {"cell_type": "code", "source": ` +
		`["x = torch.randn(2, 4, 8, 8).half()\n", "nn.Conv2d(4, 6, 3).half()(x)"]}]}`: "fp16" + onMade + "fwd",
}

func TestCodeIsUnderstood(t *testing.T) {
	for text, want := range understood {
		if got, err := chosen(text, ""); err != nil || got.Normalize().String() != want {
			t.Errorf("%q gives %v, %v; want %s", text, got.Normalize(), err, want)
		}
	}
}

func TestOneLineWithCasts(t *testing.T) {
	got, err := chosen("Conv2d(514,1,31,1,padding=31 // 2).cuda().half()", "1x514x64x64")
	if want := "fp16 Conv2d(514, 1, 31, padding=15) on 1x514x64x64, fwd"; err != nil || got.Normalize().String() != want {
		t.Errorf("got %v, %v; want %s", got.Normalize(), err, want)
	}
}

var refused = map[string]string{
	"Conv2d(4, 6, 3, padding=pad(3))":                  "padding: pad() is not understood; give it with --padding",
	"Conv2d(4, 6, 3, padding=3 / 2)":                   `the operator "/"`,
	"Conv2d(4, 6, 3, **options)":                       "**options is not understood",
	"Conv2d(4, 6, 3, strides=2)":                       `no argument "strides"`,
	"Conv2d(4, 6, 3).to(args.dtype)":                   "--dtype",
	"Conv2d(4, 6, 3).quantize()":                       ".quantize() is not understood",
	"Conv2d(4, 6, 2**70)":                              "2 ** 70",
	made + "net.groups = 2\nnet(x)":                    "an assignment to .groups",
	"keras.layers.Conv2D(4, 3)":                        "not PyTorch's",
	made + "net(x.view(1, 4, 16, 8))":                  ".view() is not understood",
	made + "net(x.permute(0, 1, 3, 2))":                ".permute() is not understood",
	made + "net.half()(x.bfloat16())":                  "the weight is fp16 and the input bf16",
	made + "if small:\n    net.half()\nnet(x)":         "cast in a branch",
	"self.a = nn.Conv2d(4, 6, 3)\nmodel.half()":        "fp16 is applied to something that is not followed",
	"k = 3\nif big:\n    k = 7\nnn.Conv2d(4, 6, k)":    "k is set in a branch",
	"def make(k):\n    return nn.Conv2d(4, 6, k)":      "a function's argument",
	"F.conv2d(torch.rand(2, 4, 8, 8), self.weight)":    "weight",
	"for c in (4, 8):\n    net = nn.Conv2d(4, c, 3)\n": "set by a loop",
}

func TestWhatIsNotUnderstoodIsNamed(t *testing.T) {
	for text, want := range refused {
		if got, err := chosen(text, ""); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, %v; want %q", text, got.Normalize(), err, want)
		}
	}
	if _, err := chosen("Conv2d(4, 6, 3, padding=pad(3))", "1x4x8x8", "padding"); err != nil {
		t.Errorf("a flag does not make up for it: %v", err)
	}
}

func TestNamesSubclassesAndSettings(t *testing.T) {
	printed := "Net(\n  (up): Sequential(\n    (0): ReLU()\n    (1): WanCausalConv3d(4, 6, kernel_size=(3, 3, 3))\n  )\n)"
	if got, err := chosen(printed, "1x4x8x8x8"); err != nil || got.Name != "up.1" || got.Subclass != "WanCausalConv3d" {
		t.Errorf("got %+v, %v", got, err)
	}
	own := "class Same(nn.Conv2d):\n    pass\ntorch.backends.cudnn.enabled = False\nSame(4, 6, 3)"
	if got, err := chosen(own, "1x4x8x8"); err != nil || got.Subclass != "Same" || !got.CuDNNOff {
		t.Errorf("got %+v, %v", got, err)
	}
}
