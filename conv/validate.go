package conv

import (
	"fmt"
	"slices"
)

// maxBytes bounds each tensor, so that the sum of a pass's tensors fits in an int64.
const maxBytes = 1 << 59

// An Error says which key of a case is wrong, and why.
type Error struct {
	Key     string // as in a spec: "in_channels"
	Problem string
}

func (e *Error) Error() string { return e.Key + ": " + e.Problem }

// BadInput marks the error as the caller's to mend.
func (e *Error) BadInput() bool { return true }

func wrong(key, format string, args ...any) error {
	return &Error{key, fmt.Sprintf(format, args...)}
}

// Validate returns an [*Error] if the normalised case is no convolution, or
// has a tensor above 512 PiB. No size of a valid case overflows an int64.
func (c Case) Validate() error {
	for _, check := range [...]func(*Case) error{checkCounts, checkShapes, checkNames, checkPadding, checkExtent} {
		if err := check(&c); err != nil {
			return err
		}
	}
	return nil
}

func checkCounts(c *Case) error {
	for _, f := range [...]struct {
		key string
		n   int64
	}{{"batch", c.Batch}, {"in_channels", c.InChannels}, {"out_channels", c.OutChannels}, {"groups", c.Groups}} {
		if f.n < 1 {
			return wrong(f.key, "must be at least 1, not %d", f.n)
		}
	}
	switch {
	case c.InChannels%c.Groups != 0:
		return wrong("groups", "%d groups do not divide %d input channels", c.Groups, c.InChannels)
	case c.OutChannels%c.Groups != 0:
		return wrong("groups", "%d groups do not divide %d output channels", c.Groups, c.OutChannels)
	}
	return nil
}

func checkShapes(c *Case) error {
	if len(c.Size) > MaxDims {
		return wrong("size", "%v has %d dimensions, and the most is 3; leave out the batch and the channels",
			c.Size, len(c.Size))
	}
	if c.Dims < 1 || c.Dims > MaxDims {
		return wrong("dims", "must be 1, 2 or 3, not %d", c.Dims)
	}
	for _, f := range [...]struct {
		key   string
		shape Shape
		least int64
	}{
		{"size", c.Size, 1}, {"kernel", c.Kernel, 1}, {"stride", c.Stride, 1},
		{"dilation", c.Dilation, 1}, {"padding", c.Padding, 0}, {"output_padding", c.OutputPadding, 0},
	} {
		switch {
		case len(f.shape) == 0:
			return wrong(f.key, "is required")
		case len(f.shape) != c.Dims:
			return wrong(f.key, "%v has %d dimensions, but the convolution has %d", f.shape, len(f.shape), c.Dims)
		case slices.Min(f.shape) < f.least:
			return wrong(f.key, "must be at least %d, not %v", f.least, f.shape)
		case slices.Max(f.shape) > maxBytes:
			return wrong(f.key, "%v is too large for 64-bit sizes", f.shape)
		}
	}
	return nil
}

func checkNames(c *Case) error {
	switch {
	case !slices.Contains(dtypes, c.DType):
		return wrong("dtype", "%q is none of %v", c.DType, dtypes)
	case !slices.Contains(layouts, c.Layout):
		return wrong("layout", "%q is none of %v", c.Layout, layouts)
	case !slices.Contains(paddingModes, c.PaddingMode):
		return wrong("padding_mode", "%q is none of %v", c.PaddingMode, paddingModes)
	case !slices.Contains(passes, c.Pass):
		return wrong("pass", "%q is none of %v", c.Pass, passes)
	}
	return nil
}

func checkPadding(c *Case) error {
	switch {
	case c.Transposed && c.PaddingMode != Zeros:
		return wrong("padding_mode", "a transposed convolution pads only with zeros, not %s", c.PaddingMode)
	case c.Transposed && c.PaddingSame:
		return wrong("padding", `a transposed convolution cannot take "same"`)
	case c.PaddingSame && !c.Stride.All(1):
		return wrong("padding", `"same" needs stride 1, not %v`, c.Stride)
	case !c.Transposed && !c.OutputPadding.All(0):
		return wrong("output_padding", "only a transposed convolution has one")
	}
	for i, pad := range c.PaddingAfter() {
		switch {
		case c.OutputPadding[i] >= max(c.Stride[i], c.Dilation[i]):
			return wrong("output_padding", "%v must be smaller than the stride or the dilation", c.OutputPadding)
		case c.PaddingMode == Reflect && pad >= c.Size[i]:
			return wrong("padding", "reflect padding of %d must be smaller than the size, %d", pad, c.Size[i])
		case c.PaddingMode == Circular && pad > c.Size[i]:
			return wrong("padding", "circular padding of %d must not exceed the size, %d", pad, c.Size[i])
		}
	}
	return nil
}

func checkExtent(c *Case) error {
	padded := c.PaddedSize()
	for i := range padded {
		if c.reach(i) > maxBytes {
			return wrong("dilation", "kernel %v with dilation %v is too large for 64-bit sizes", c.Kernel, c.Dilation)
		}
		if !c.Transposed && c.reach(i) >= padded[i] {
			return wrong("kernel", "%v spans %d, which is larger than the padded input, %v", c.Kernel, c.reach(i)+1, padded)
		}
	}
	out := c.OutputSize()
	if slices.Min(out) < 1 {
		return wrong("padding", "%v leaves no output", c.Padding)
	}
	if max(c.activationBytes(c.InChannels, padded), c.activationBytes(c.OutChannels, out), c.WeightBytes()) > maxBytes {
		return wrong(c.largestKey(), "the tensors are too large for 64-bit sizes (one passes 512 PiB)")
	}
	return nil
}

// largestKey names the key that does most to make the tensors large.
func (c Case) largestKey() string {
	names := [...]string{"size", "batch", "in_channels", "out_channels", "kernel", "padding", "stride"}
	values := []int64{c.Size.Volume(), c.Batch, c.InChannels, c.OutChannels,
		c.Kernel.Volume(), slices.Max(c.Padding), slices.Max(c.Stride)}
	return names[slices.Index(values, slices.Max(values))]
}
