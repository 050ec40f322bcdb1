package conv_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/big"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/convcliff/convcliff/conv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

func Example() {
	c := conv.New(64, 32, conv.Shape{370, 370, 250}, conv.Shape{3})
	if err := errors.Join(c.Set("padding", "same"), c.Set("dtype", "torch.half")); err != nil {
		fmt.Println(err)
	}
	c = c.Normalize()
	fmt.Println(c)
	fmt.Println(c.Validate(), c.OutputSize(), c.InputBytes())
	// Output:
	// fp16 Conv3d(64, 32, 3, padding="same") on 1x64x370x370x250, fwd
	// <nil> 370x370x250 4380800000
}

func parse(settings string) (conv.Case, error) {
	c := conv.Default()
	for pair := range strings.FieldsSeq("in_channels=8 out_channels=4 size=10 kernel=3 " + settings) {
		key, value, _ := strings.Cut(pair, "=")
		if err := c.Set(key, value); err != nil {
			return c, err
		}
	}
	c = c.Normalize()
	return c, c.Validate()
}

func TestOutputSizes(t *testing.T) {
	for settings, want := range map[string]string{
		"":                                   "8x8x8",
		"dims=1 padding=1":                   "10",
		"size=(10,21) stride=2 padding=0x2":  "4x12",
		"size=10×10 dilation=4":              "2x2",
		"kernel=4x1 dilation=3 padding=same": "10x10",
		"dims=2 transposed=true stride=2 padding=1 output_padding=1x0": "20x19",
	} {
		if c, err := parse(settings); err != nil || c.OutputSize().String() != want {
			t.Errorf("%s: %v, %v; want %s", settings, c, err, want)
		}
	}
}

func TestErrorsNameTheKeyAndTheCause(t *testing.T) {
	for settings, want := range map[string]string{
		"groups=3":                          "groups: 3 groups do not divide 8 input",
		"groups=8":                          "groups: 8 groups do not divide 4 output",
		"kernel=11":                         "kernel: 11x11x11 spans 11",
		"dilation=5":                        "kernel: 3x3x3 spans 11",
		"size=10x10 kernel=3x3x3":           "kernel: 3x3x3 has 3 dimensions",
		"size=1x8x10x10x10":                 "size: 1x8x10x10x10 has 5 dimensions",
		"size=4000000000":                   "size: the tensors are too large",
		"batch=99999999999999999999":        "batch: 99999999999999999999 is past",
		"batch=0":                           "batch: must be at least 1",
		"batch=1.000":                       "batch: \"1.000\" is not a whole number",
		"stride=0":                          "stride: must be at least 1",
		"padding=-1":                        "padding: -1 is negative",
		"padding=saem":                      `did you mean "same"`,
		"dtype=fp61":                        `dtype: unknown value "fp61"; did you mean "fp16"`,
		"padding=same stride=2":             `padding: "same" needs stride 1`,
		"padding=10 padding_mode=reflect":   "padding: reflect",
		"padding=11 padding_mode=circular":  "padding: circular",
		"output_padding=1":                  "output_padding: only a transposed",
		"transposed=1 output_padding=1":     "output_padding: 1x1x1 must be smaller",
		"transposed=1 padding=6":            "padding: 6x6x6 leaves no output",
		"transposed=1 padding_mode=reflect": "padding_mode: a transposed",
	} {
		_, err := parse(settings)
		if _, ok := errors.AsType[*conv.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %s", settings, err, want)
		}
	}
}

func TestProblemsAreWhatTheLibrarySees(t *testing.T) {
	for settings, same := range map[string]string{
		"bias=false benchmark=true":                         "",
		"padding=1 padding_mode=reflect":                    "size=12",
		"kernel=4 padding=same":                             "kernel=4 padding=1 size=11",
		"dims=1 stride=2":                                   "size=1x10 kernel=1x3 stride=1x2",
		"dtype=fp16 tf32=false":                             "dtype=fp16",
		"transposed=1 pass=dgrad stride=2 output_padding=1": "in_channels=4 out_channels=8 size=22 stride=2",
	} {
		a, _ := parse(settings)
		b, _ := parse(same)
		if a.Problem(a.Pass) != b.Problem(b.Pass) {
			t.Errorf("%s gives %+v, but %s gives %+v", settings, a.Problem(a.Pass), same, b.Problem(b.Pass))
		}
	}
}

func anyCase(t *rapid.T) conv.Case {
	usual := rapid.Int64Range(1, 9)
	number := rapid.OneOf(usual, usual, usual, usual, usual, usual, rapid.Int64Range(0, math.MaxInt64))
	c := conv.Default()
	c.Dims = rapid.IntRange(1, 3).Draw(t, "dims")
	shape := func(name string) conv.Shape { return rapid.SliceOfN(number, c.Dims, c.Dims).Draw(t, name) }
	c.Batch, c.InChannels, c.OutChannels = number.Draw(t, "batch"), number.Draw(t, "in"), number.Draw(t, "out")
	c.Size, c.Kernel, c.Padding = shape("size"), shape("kernel"), shape("padding")
	c.Transposed, c.PaddingSame = rapid.Bool().Draw(t, "transposed"), rapid.IntRange(0, 5).Draw(t, "same") == 5
	if !c.PaddingSame {
		c.Stride, c.Dilation = shape("stride"), shape("dilation")
	}
	return c.Normalize()
}

func TestNoSizeOfAValidCaseWraps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyCase(t)
		if c.Validate() != nil {
			return
		}
		want := big.NewInt(c.Batch * c.OutChannels * 4)
		for i := range c.Dims {
			n := func(s conv.Shape, plus int64) *big.Int { return big.NewInt(s[i] + plus) }
			reach := new(big.Int).Mul(n(c.Dilation, 0), n(c.Kernel, -1))
			pads := big.NewInt(c.Padding[i] + c.PaddingAfter()[i])
			out := new(big.Int)
			if c.Transposed {
				out.Mul(n(c.Size, -1), n(c.Stride, 0)).Add(out, reach).Sub(out, pads)
			} else {
				out.Add(n(c.Size, -1), pads).Sub(out, reach).Div(out, n(c.Stride, 0))
			}
			want.Mul(want, out.Add(out, big.NewInt(1)))
		}
		if !want.IsInt64() || want.Int64() != c.OutputBytes() || c.TensorBytes() <= c.OutputBytes() {
			t.Fatalf("%v: output of %d bytes, want %v", c, c.OutputBytes(), want)
		}
	})
}

func TestSettingsMakeTheCaseAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, again := anyCase(t), conv.Default()
		for _, pair := range c.Settings() {
			if err := again.Set(pair[0], pair[1]); err != nil {
				t.Fatal(err)
			}
		}
		if !again.Normalize().Equal(c) {
			t.Fatalf("%v came back as %v", c, again.Normalize())
		}
	})
}
