package selftest

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
	"github.com/convcliff/convcliff/sweeps"
)

var passes = conv.Train.Parts()

// small returns a padded 3x3 or 3x3x3 layer that is quick even on the CPU.
func small(size ...int64) conv.Case {
	c := conv.New(16, 24, size, conv.Shape{3})
	c.Batch, c.Padding = 2, conv.Shape{1}
	return c.Normalize()
}

// everyKind returns each pass, type and layout in two and three dimensions, and then the rarer kinds of layer.
func everyKind(context.Context) (cases []conv.Case) {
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
func unet(channels int64, pass conv.Pass) conv.Case {
	c := conv.New(channels, 32, conv.Shape{370, 370, 250}, conv.Shape{3})
	c.DType, c.Padding, c.Pass = conv.FP16, conv.Shape{1}, pass
	return c.Normalize()
}

// aroundTheCliffs returns each pass of that layer on both sides of its two cliffs. At 63 channels its input
// passes 2³¹ elements, and at 57 it does so once an H100 has padded the channels to a multiple of 8.
func aroundTheCliffs(context.Context) (cases []conv.Case) {
	for _, pass := range passes {
		for _, channels := range []int64{62, 63, 56, 57} {
			cases = append(cases, unet(channels, pass))
		}
	}
	return cases
}

func pastTheCliff(context.Context) []conv.Case { return []conv.Case{unet(63, conv.Forward)} }

func manyLayers(context.Context) []conv.Case {
	cliffs := []conv.Case{unet(56, conv.Forward), unet(62, conv.Forward), unet(63, conv.Forward), unet(64, conv.Forward)}
	return append(cliffs, mixed(396, passes, plannedBytes)...)
}

func runnableLayers(context.Context) []conv.Case {
	return mixed(60, append([]conv.Pass{conv.Train}, passes...), runBytes)
}

// block returns a padded 3x3 or 3x3x3 layer in fp16 for which PyTorch runs nothing but cuDNN's convolution.
func block(batch, channels int64, size ...int64) conv.Case {
	c := conv.New(channels, channels, size, conv.Shape{3})
	c.Batch, c.Padding, c.DType, c.Layout, c.Bias = batch, conv.Shape{1}, conv.FP16, conv.ChannelsLast, false
	return c.Normalize()
}

// rankedLayers returns each pass in 2D and 3D, in each usual type and layout, and then the U-Net layer.
func rankedLayers(ctx context.Context) (cases []conv.Case) {
	for _, dtype := range []conv.DType{conv.FP16, conv.FP32, conv.BF16} {
		for _, layout := range []conv.Layout{conv.Contiguous, conv.ChannelsLast} {
			for _, c := range []conv.Case{block(8, 128, 56, 56), block(2, 64, 64, 64, 64)} {
				c.DType, c.Layout = dtype, layout
				for _, c.Pass = range passes {
					cases = append(cases, c)
				}
			}
		}
	}
	return append(cases, aroundTheCliffs(ctx)...)
}

// patchEmbeddings returns a vision transformer's first layer, for which real H100s have taken a fragile engine.
func patchEmbeddings() (cases []conv.Case) {
	c := conv.New(3, 768, conv.Shape{224, 224}, conv.Shape{16})
	c.Stride, c.DType = conv.Shape{16}, conv.BF16
	for _, c.Batch = range []int64{4, 128} {
		cases = append(cases, c.Normalize())
	}
	return cases
}

// timedLayers have from 30 to 930 billion operations, and tensors that are larger than any L2 cache.
func timedLayers(context.Context) []conv.Case {
	return []conv.Case{block(32, 64, 112, 112), block(2, 64, 64, 64, 64), block(2, 64, 128, 128, 128)}
}

// racedLayers have other sizes than any layer before them, since PyTorch remembers the plans that it took.
func racedLayers(context.Context) (cases []conv.Case) {
	for _, c := range []conv.Case{block(16, 128, 60, 60), block(2, 32, 80, 80, 80)} {
		c.Layout, c.Benchmark = conv.Contiguous, true
		for _, c.Pass = range passes {
			cases = append(cases, c)
		}
	}
	return cases
}

func smallTraining(context.Context) []conv.Case {
	cases := []conv.Case{block(2, 32, 6, 6, 6), block(2, 32, 12, 12)}
	cases[0].Pass, cases[1].Pass, cases[1].Layout = conv.Train, conv.Train, conv.Contiguous
	return cases
}

// guardedLayers are one whose gradients are compared too, and the layer that the guard was made for.
func guardedLayers(ctx context.Context) []conv.Case {
	c := block(1, 32, 96, 96, 96)
	c.Pass, c.Layout = conv.Train, conv.Contiguous
	return slices.Concat([]conv.Case{c}, pastTheCliff(ctx))
}

// nnUNetLayers returns the cases of the preset nnunet-3d. A test holds it to that preset's count.
func nnUNetLayers(ctx context.Context) (cases []conv.Case) {
	lister := engine.New(engine.Options{Python: targets.None})
	defer lister.Close()
	spec, err := sweeps.Preset("nnunet-3d")
	if err != nil || spec.Set("cudnn", targets.None) != nil {
		return nil
	}
	sweep, err := sweeps.Prepare(ctx, lister, spec)
	for i := 0; err == nil && i < sweep.Total; i++ {
		var r results.Record
		if r, err = sweep.RunCase(ctx, i); err == nil {
			cases = append(cases, r.Case)
		}
	}
	return cases
}

// Planning allocates nothing, so its cases may be large. PyTorch's must fit any card.
const (
	plannedBytes = 2 * units.GiB
	runBytes     = 256 * units.MiB
)
