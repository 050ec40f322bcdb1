package reference

import (
	"encoding/json"
	"math"
	"os/exec"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func TestHalfTypes(t *testing.T) {
	for _, c := range []struct {
		dtype conv.DType
		bytes string
		value float64
	}{{conv.FP16, "\x00\x3c", 1}, {conv.FP16, "\x55\xb5", -0.333251953125}, {conv.FP16, "\xff\x7b", 65504}, {conv.BF16, "\x49\xc0", -3.140625}} {
		if got := decode([]byte(c.bytes), c.dtype); got != c.value || string(encode(nil, c.dtype, c.value)) != c.bytes {
			t.Errorf("%s %x is %v, and %v is %x", c.dtype, c.bytes, got, c.value, encode(nil, c.dtype, c.value))
		}
	}
}

// inPyTorch runs the three passes on the patterns, in each type, and prints the bytes of the results.
const inPyTorch = `
import base64, json, sys, torch
answers = []
for dtype, patterns in zip([torch.float64, torch.float32, torch.bfloat16], json.load(sys.stdin)):
    def tensor(i, *shape):
        flat = torch.frombuffer(bytearray(base64.b64decode(patterns[i]["Bytes"])), dtype=dtype)
        n = torch.Size(shape).numel()
        return flat.repeat(n // len(flat) + 1)[:n].view(shape).permute(0, 4, 1, 2, 3).requires_grad_()
    x, w = tensor(0, 2, 20, 21, 22, 8), tensor(1, 6, 3, 2, 3, 4)
    y = torch.conv3d(x, w, None, (2, 1, 3), (1, 0, 2), (1, 2, 1), 2)
    results = [y, *torch.autograd.grad(y, [x, w], tensor(2, *y.permute(0, 2, 3, 4, 1).shape))]
    answers.append([base64.b64encode(r.detach().permute(0, 2, 3, 4, 1).contiguous().view(torch.uint8).numpy()).decode() for r in results])
print(json.dumps(answers))
`

func TestPyTorchsResultsPassAndSpoiltOnesFail(t *testing.T) {
	dtypes := []conv.DType{conv.FP64, conv.FP32, conv.BF16}
	var patterns []*Patterns
	for _, dtype := range dtypes {
		patterns = append(patterns, NewPatterns(dtype))
	}
	request, _ := json.Marshal(patterns)
	python := exec.Command(testenv.Python(t, "2.10"), "-c", inPyTorch)
	python.Stdin = strings.NewReader(string(request))
	output, err := python.Output()
	var answers [][3][]byte
	if err != nil || json.Unmarshal(output, &answers) != nil {
		t.Fatalf("%v: %.200s", err, output)
	}
	c := conv.New(8, 6, conv.Shape{20, 21, 22}, conv.Shape{3, 2, 3})
	c.Batch, c.Groups, c.Layout, c.TF32 = 2, 2, conv.ChannelsLast, false
	c.Stride, c.Padding, c.Dilation = conv.Shape{2, 1, 3}, conv.Shape{1, 0, 2}, conv.Shape{1, 2, 1}
	for i, dtype := range dtypes {
		for j, pass := range []conv.Pass{conv.Forward, conv.DataGrad, conv.WeightGrad} {
			c.DType = dtype
			verify := func(result []byte) Check {
				check, _ := Verify(c.Problem(pass), patterns[i], false, func(into []byte, offset int64) error { copy(into, result[offset:]); return nil })
				return check
			}
			result := answers[i][j]
			if check := verify(result); check.Failed() || check.Outputs != mostOutputs {
				t.Errorf("%s %s: %+v", dtype, pass, check)
			}
			if check := verify(make([]byte, len(result))); !check.Failed() {
				t.Errorf("%s %s: zeros pass: %+v", dtype, pass, check)
			}
			copy(result[len(result)-2:], "\xff\xff")
			if check := verify(result); !math.IsInf(check.Error, 1) || check.Verification().Error != nil || check.Verification().Passed {
				t.Errorf("%s %s: a last element that was never written gives %+v", dtype, pass, check)
			}
		}
	}
}

// A weight gradient of the U-Net layer is one sum of 34 million products. This adds them as one tensor core would.
func TestToleranceAllowsForALongSumThatIsRoundedTowardsZero(t *testing.T) {
	c := conv.New(62, 32, conv.Shape{370, 370, 250}, conv.Shape{1})
	c.DType = conv.FP16
	p, data, terms := c.Normalize().Problem(conv.WeightGrad), NewPatterns(c.DType), c.Size.Volume()
	var exact, squares, cut float64
	for at := int64(0); at < terms; at += 16 {
		sum, more := dot(data[X].from(at, 1), data[Y].from(at, 1), 16)
		const belowSingle = 1<<29 - 1 // the bits that a float32 lacks
		exact, squares, cut = exact+sum, squares+more, math.Float64frombits(math.Float64bits(cut+sum)&^belowSingle)
	}
	got, allowed := math.Abs(cut-exact)/math.Sqrt(squares), tolerance(&p, terms, false)
	t.Log(got, allowed)
	if got > allowed || allowed > mostTolerance {
		t.Errorf("the error is %g, and the tolerance %g", got, allowed)
	}
}
