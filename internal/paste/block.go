package paste

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/usererr"
)

var (
	blockType    = regexp.MustCompile(`data_type=(?:cudnn_data_(half|bfloat16|float|double)|\(unknowndata-type(9)\))`)
	blockList    = regexp.MustCompile(`(padding|stride|dilation)=\[([\d,]+)\]`)
	blockGroups  = regexp.MustCompile(`groups=(\d+)`)
	blockFlag    = regexp.MustCompile(`(deterministic|tf32)=(true|false)`)
	blockInput   = regexp.MustCompile(`input:tensordescriptor.*?nbdims=(\d)dima=((?:\d+,)+)(?:stridea=((?:\d+,)+))?`)
	blockWeight  = regexp.MustCompile(`weight:filterdescriptor.*?nbdims=(\d)dima=((?:\d+,)+)`)
	errBlockEnds = errors.New("it is cut short; paste it down to the weight's dimA line")
)

// blocks reads each ConvolutionParams block of compact text.
func blocks(text string) (layers []Layer, firstErr error) {
	for _, block := range strings.Split(text, "convolutionparams")[1:] {
		const longest = 4096
		if !strings.HasPrefix(block, "memory_format=") && !strings.HasPrefix(block, "data_type=") {
			continue // A C++ backtrace names the type too.
		}
		c, err := readBlock(block[:min(len(block), longest)])
		if err == nil {
			layers = append(layers, Layer{Case: c})
		} else if firstErr == nil {
			firstErr = usererr.Errorf("cannot read the ConvolutionParams block: %w", err)
		}
	}
	return layers, firstErr
}

func readBlock(block string) (conv.Case, error) {
	c := conv.Default()
	c.Bias = false // cuDNN never sees it.
	head, _, _ := strings.Cut(block, "input:")
	x, strides, err := descriptor(blockInput, block)
	if err != nil {
		return c, err
	}
	w, _, err := descriptor(blockWeight, block)
	if err != nil {
		return c, err
	}
	if len(w) != len(x) {
		return c, fmt.Errorf("the input has %d dimensions and the weight %d", len(x), len(w))
	}
	c.Batch, c.InChannels, c.Size, c.Dims, c.OutChannels, c.Kernel = x[0], x[1], x[2:], len(x)-2, w[0], w[2:]
	looksLast := strings.Contains(block, "cudnn_tensor_nhwc") ||
		len(strides) > 2 && strides[1] == 1 && strides[len(strides)-1] > 1
	if strings.Contains(head, "memory_format=channelslast") || !strings.Contains(head, "memory_format=") && looksLast {
		c.Layout = conv.ChannelsLast
	}

	dtype, groups, lists := blockType.FindStringSubmatch(head), blockGroups.FindStringSubmatch(head),
		blockList.FindAllStringSubmatch(head, -1)
	if dtype == nil || groups == nil || len(lists) != 3 {
		return c, errors.New("it needs a floating-point data_type, padding, stride, dilation and groups")
	}
	settings := [][2]string{{"dtype", dtype[1] + strings.ReplaceAll(dtype[2], "9", "bf16")}, {"groups", groups[1]}}
	for _, m := range lists {
		slots := strings.Split(m[2], ",") // There are three, even in two dimensions.
		settings = append(settings, [2]string{m[1], strings.Join(slots[:min(c.Dims, len(slots))], ",")})
	}
	for _, m := range blockFlag.FindAllStringSubmatch(head, -1) {
		settings = append(settings, [2]string{m[1], m[2]})
	}
	for _, s := range settings {
		if err := c.Set(s[0], s[1]); err != nil {
			return c, err
		}
	}
	if (conv.Shape{w[1], c.Groups}).Volume() != c.InChannels {
		return c, fmt.Errorf("the input has %d channels, but the weight takes %d in each of %d groups",
			c.InChannels, w[1], c.Groups)
	}
	return c, nil
}

// descriptor returns a tensor's sizes, of which there are 4 or 5, and its strides if they are there.
func descriptor(pattern *regexp.Regexp, block string) (dims, strides conv.Shape, err error) {
	m := pattern.FindStringSubmatch(block)
	if m == nil {
		return nil, nil, errBlockEnds
	}
	if dims, err = conv.ParseShape("(" + m[2] + ")"); err != nil {
		return nil, nil, err
	}
	if rank := int(m[1][0] - '0'); rank != 4 && rank != 5 {
		return nil, nil, fmt.Errorf("nbDims is %d, not 4 or 5", rank)
	} else if len(dims) != rank {
		return nil, nil, errBlockEnds
	}
	if len(m) > 3 {
		strides, _ = conv.ParseShape("(" + m[3] + ")") // They only hint at the layout.
	}
	return dims, strides, nil
}
