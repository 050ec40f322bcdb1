package selftest

import (
	"math/rand/v2"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/units"
)

var passes = []conv.Pass{conv.Forward, conv.DataGrad, conv.WeightGrad}

// small returns a padded 3x3 or 3x3x3 layer that is quick even on the CPU.
func small(size ...int64) conv.Case {
	c := conv.New(16, 24, size, conv.Shape{3})
	c.Batch, c.Padding = 2, conv.Shape{1}
	return c.Normalize()
}

// everyKind returns each pass, type and layout in two and three dimensions, and then the rarer kinds of layer.
func everyKind() (cases []conv.Case) {
	for _, c := range []conv.Case{small(12, 10), small(4, 6, 5)} {
		for _, c.DType = range []conv.DType{conv.FP32, conv.FP16, conv.BF16, conv.FP64} {
			for _, c.Layout = range []conv.Layout{conv.Contiguous, conv.ChannelsLast} {
				for _, c.Pass = range passes {
					cases = append(cases, c)
				}
			}
		}
	}
	for _, change := range []func(*conv.Case){
		func(c *conv.Case) { c.TF32 = false },
		func(c *conv.Case) { c.Deterministic = true },
		func(c *conv.Case) { c.Groups, c.Stride = 4, conv.Shape{2, 1} },
		func(c *conv.Case) { c.Dilation, c.PaddingMode = conv.Shape{1, 2}, conv.Replicate },
		func(c *conv.Case) { c.Transposed, c.Stride = true, conv.Shape{2, 2} },
		func(c *conv.Case) { *c = small(40, 1); c.Kernel = conv.Shape{5, 1} },
	} {
		c := small(12, 10)
		change(&c)
		c.Pass = conv.Train
		cases = append(cases, c)
	}
	return cases
}

// mixed returns so many layers of the kinds that networks have, the same each time, whose tensors are at most that
// large.
func mixed(n int, passes []conv.Pass, mostBytes int64) (cases []conv.Case) {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	for len(cases) < n {
		side, kernel := pick[int64](random, 8, 14, 32, 56, 64, 96, 128, 200), pick[int64](random, 1, 3, 3, 3, 5)
		size := pick(random, conv.Shape{side, side}, conv.Shape{side, side, side}, conv.Shape{16, side, side})
		c := conv.New(pick[int64](random, 1, 3, 16, 32, 48, 62, 64, 128, 256),
			pick[int64](random, 16, 32, 64, 96, 128, 256), size, conv.Shape{kernel})
		c.Batch, c.Groups = pick[int64](random, 1, 1, 2, 8), pick(random, 1, 1, 1, 1, 1, 2, c.InChannels)
		c.Stride, c.Padding = conv.Shape{pick[int64](random, 1, 1, 2)}, conv.Shape{kernel / 2}
		c.DType = pick(random, conv.FP16, conv.FP16, conv.BF16, conv.FP32)
		c.Layout = pick(random, conv.Contiguous, conv.ChannelsLast)
		c.Pass, c.Transposed = pick(random, passes...), random.IntN(8) == 0
		c = c.Normalize()
		if c.Validate() == nil && c.TensorBytes() <= mostBytes && c.FLOPs() < 2000*float64(mostBytes) {
			cases = append(cases, c)
		}
	}
	return cases
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// unet returns the layer of the channel cliff.
func unet(channels int64) conv.Case {
	c := conv.New(channels, 32, conv.Shape{370, 370, 250}, conv.Shape{3})
	c.DType, c.Padding = conv.FP16, conv.Shape{1}
	return c.Normalize()
}

// Planning allocates nothing, so its cases may be large. PyTorch's must fit any card.
const (
	plannedBytes = 2 * units.GiB
	runBytes     = 256 * units.MiB
)
