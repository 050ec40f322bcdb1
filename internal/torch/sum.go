package torch

import "math/bits"

const biasSums = "partial sums for the bias"

// biasGradient makes the bias's gradient, if it is wanted, by summing the output gradient gy.
func (o *operator) biasGradient(wanted bool, name string, gy Tensor, s *sizes) Tensor {
	g := o.gradient(wanted, name, s.b)
	if wanted {
		o.sumChannels(biasSums, s.y, gy.channelsLast())
	}
	return g
}

// Reduce allocates and frees the scratch of a sum or a mean over the first and
// last axes of a dense tensor of the shape (outer, kept, inner). Its elements
// have the given size. The caller has already allocated the result.
func (l *Ledger) Reduce(outer, kept, inner, element int64) {
	l.sumChannels("partial sums", product{outer, kept, inner, element}, false)
}

// sumChannels allocates and frees what PyTorch's reduction kernel needs to sum
// each channel of a dense tensor. In channels-last that can be more than the tensor.
func (l *Ledger) sumChannels(name string, size product, channelsLast bool) {
	if l.env.Release.Bare() {
		return
	}
	channels, element := size[1], size[3]
	interleaved := channels > 1 && (channelsLast || size[2] == 1)
	// The axes that the kernel sees: two to sum over, and the channels between them.
	shape, strides := [3]int64{size[0], channels, size[2]}, [3]int64{channels * size[2], size[2], 1}
	if interleaved || channels == 1 {
		shape, strides = [3]int64{size[0] * size[2], channels, 1}, [3]int64{channels, 1, 1}
	}
	// Past 32-bit offsets it takes the tensor in halves. The largest piece stands for them all.
	var wide ID
	for {
		reach, longest := int64(0), 0
		for i := range shape {
			reach += (shape[i] - 1) * strides[i] * element
			if (shape[i]-1)*strides[i] > (shape[longest]-1)*strides[longest] {
				longest = i
			}
		}
		if reach < maxIndex {
			break
		}
		shape[longest] = divideUp(shape[longest], 2)
		if wide == 0 && element == 2 {
			wide = l.tensor("bias gradient in fp32", Workspace, product{1, channels, 1, 4})
		}
	}
	if partials, counters := l.sumScratch(shape[0]*shape[2], shape[1], interleaved); partials > 0 {
		id := l.tensor(name, Workspace, product{1, shape[1], partials, max(element, 4)})
		l.Free(l.tensor("counters of partial sums", Workspace, product{1, counters, 1, 4}))
		l.Free(id)
	}
	l.Free(wide)
}

// sumScratch follows the launch geometry of a sum of so many terms into each
// output. Where several thread blocks share an output, it returns how many
// partial sums each output has, and how many counters there are in all.
func (l *Ledger) sumScratch(terms, outputs int64, interleaved bool) (partials, counters int64) {
	const warp, blockThreads, fewTerms, manyTerms = 32, 512, 16, 256
	across, down, vector := terms, outputs, int64(1)
	if interleaved {
		vector = min(outputs&-outputs, 4)
		across, down = outputs/vector, terms
	}
	threads := blockThreads / vector
	height := min(powerOfTwo(down), threads/min(powerOfTwo(across), warp))
	width := min(powerOfTwo(across), threads/height)

	perThread, columns, lanes := divideUp(terms, width), outputs, int64(1)
	if interleaved {
		perThread, columns, lanes = terms, divideUp(across, width), width*vector
	}
	perThread = divideUp(perThread, height)
	resident := int64(l.env.SMs) * (threadsPerSM(l.env.DeviceVer) / (width * height))
	if perThread < manyTerms || columns > resident {
		return 0, 0
	}
	blocks := max(min(divideUp(resident, columns), divideUp(perThread, fewTerms)), divideUp(perThread, manyTerms))
	if blocks == 1 {
		return 0, 0
	}
	return blocks * lanes, columns
}

// threadsPerSM returns the most threads resident on a multiprocessor of a compute capability.
func threadsPerSM(deviceVer int) int64 {
	switch {
	case deviceVer == 750:
		return 1024
	case deviceVer > 800 && deviceVer < 900, deviceVer >= 1100:
		return 1536
	}
	return 2048
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// powerOfTwo returns the largest that is not above n, which is positive.
func powerOfTwo(n int64) int64 { return 1 << (bits.Len64(uint64(n)) - 1) }
