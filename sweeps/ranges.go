package sweeps

import (
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

// A progression is count numbers from first on, by a step or by doubling.
type progression struct {
	first, count int64
	step         int64 // 0 to double
}

func (p progression) at(i int64) int64 {
	if p.step == 0 {
		return p.first << i
	}
	return p.first + i*p.step
}

// A valueRange is a range that can be counted without being spelled out.
type valueRange struct {
	axes     []progression // one for a number, or one for each dimension of a shape
	oneTuple bool          // it is a range of shapes such as (3000,)
}

// count returns how many values there are, or some number past maxValues.
func (r *valueRange) count() int {
	n := int64(1)
	for _, axis := range r.axes {
		n = min(n*axis.count, maxValues+1)
	}
	return int(n)
}

// at spells one value. The last dimension changes fastest.
func (r *valueRange) at(index int) string {
	var numbers [conv.MaxDims]int64
	rest := int64(index)
	for i, axis := range slices.Backward(r.axes) {
		numbers[i] = axis.at(rest % axis.count)
		rest /= axis.count
	}
	text := conv.Shape(numbers[:len(r.axes)]).String()
	if r.oneTuple {
		return oneTuple(text)
	}
	return text
}

var shapeSeparators = strings.NewReplacer("×", ",", "x", ",", "X", ",", "*", ",")

// parseRange reads a range of numbers, sizes or shapes.
func parseRange(key, text string) (*valueRange, error) {
	r := &valueRange{}
	isSize := key == "memory" || key == "workspace_limit"
	parts := []string{text}
	if isShapeKey(key) {
		body := strings.TrimSuffix(strings.Trim(text, "()[] "), ",")
		parts = strings.SplitN(shapeSeparators.Replace(body), ",", conv.MaxDims+1)
		r.oneTuple = conv.IsOneTuple(text)
	}
	if len(parts) > conv.MaxDims {
		return nil, fmt.Errorf("%q has more than %d dimensions", phrase.Clip(text), conv.MaxDims)
	}
	var err error
	r.axes, err = each.Try(parts, func(part string) (progression, error) {
		return parseProgression(strings.TrimSpace(part), isSize)
	})
	if err != nil {
		return nil, err
	}
	if r.count() > maxValues {
		return nil, errTooManyValues
	}
	// What a key takes has no gaps, so the ends speak for the values between them.
	for _, end := range []int{0, r.count() - 1} {
		if _, err := canonical(key, r.at(end)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func parseNumber(text string) (int64, error) {
	value, err := canonical("batch", strings.TrimSpace(text))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(value, 10, 64)
}

// parseProgression reads N, LOW..HIGH, LOW..HIGH:STEP or LOW..HIGH:pow2.
func parseProgression(text string, isSize bool) (p progression, err error) {
	parse := parseNumber
	if isSize {
		parse = units.ParseBytes
	}
	if !strings.Contains(text, "..") {
		n, err := parse(text)
		return progression{first: n, count: 1, step: 1}, err
	}
	span, stepText, stepped := strings.Cut(text, ":")
	lowText, highText, _ := strings.Cut(span, "..")
	bad := func(err error) error { return fmt.Errorf("in the range %q, %w", phrase.Clip(text), err) }
	low, err := parse(lowText)
	if err != nil {
		return p, bad(err)
	}
	high, err := parse(highText)
	switch {
	case err != nil:
		return p, bad(err)
	case low > high:
		return p, fmt.Errorf("the range %q is reversed; write %s..%s", text, highText, lowText)
	case isSize && !stepped:
		return p, fmt.Errorf("the range %q needs a step, as in 8GiB..80GiB:8GiB", text)
	}
	if usererr.Fold(stepText) == "pow2" {
		lowest, highest := bits.Len64(uint64(max(low, 1)-1)), bits.Len64(uint64(high))-1
		if lowest > highest {
			return p, fmt.Errorf("the range %q holds no power of two", text)
		}
		return progression{first: 1 << lowest, count: int64(highest - lowest + 1)}, nil
	}
	step := int64(1)
	if stepped {
		if step, err = parse(stepText); err != nil || step < 1 {
			return p, bad(errors.New("the step must be pow2 or a number above 0"))
		}
	}
	last := (high - low) / step
	if last >= maxValues {
		return p, errTooManyValues
	}
	return progression{first: low, count: last + 1, step: step}, nil
}

// releaseRange expands 2.6..2.10 to every known release from the first 2.6 to the last 2.10.
func releaseRange(item string) ([]string, error) {
	low, highText, _ := strings.Cut(item, "..")
	first, err := torch.Lookup(low)
	if err != nil {
		return nil, err
	}
	high, err := torch.Lookup(highText)
	if err != nil {
		return nil, err
	}
	if version.Compare(first.Version, high.Version) > 0 {
		return nil, fmt.Errorf("the range %q is reversed; write %s..%s", item, highText, low)
	}
	versions := torch.Versions(func(r torch.Release) bool {
		return version.Compare(low, r.Version) <= 0 && version.Compare(r.Version, high.Version) <= 0
	})
	if versions == nil {
		return nil, fmt.Errorf("the range %q holds no known release", item)
	}
	return versions, nil
}

// cudnnRange tells a range of cuDNN's releases from a path.
var cudnnRange = regexp.MustCompile(`^(\d+(?:\.\d+)*) *\.\. *(\d+(?:\.\d+)*|latest)$`)

// cudnnsIn expands 9.10..9.20 to every known release from the first 9.10 to the last 9.20.
func cudnnsIn(item string) ([]string, error) {
	ends := cudnnRange.FindStringSubmatch(item)
	first, last := ends[1], strings.Replace(ends[2], "latest", version.NewestCuDNN(), 1)
	versions := version.CuDNNBetween(first, last)
	switch {
	case versions == nil && version.Compare(first, last) > 0 && ends[2] != "latest":
		return nil, fmt.Errorf("the range %q is reversed; write %s..%s", item, last, first)
	case versions == nil:
		return nil, fmt.Errorf("the range %q holds no known release; the newest is %s", item, version.NewestCuDNN())
	}
	return versions, nil
}
