// Package units spells and reads sizes in bytes.
package units

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
)

// Binary units, in bytes.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
)

// Bytes spells a size in binary units with two decimals: "108.44 GiB", "512 B".
func Bytes(n int64) string {
	if -KiB < n && n < KiB {
		return strconv.FormatInt(n, 10) + " B"
	}
	value, unit := float64(n)/KiB, 0
	for value >= 1023.995 || value <= -1023.995 {
		value /= KiB
		unit++
	}
	return strconv.FormatFloat(value, 'f', 2, 64) + " " + "KMGTPE"[unit:unit+1] + "iB"
}

// BytesOr is [Bytes] for a size that may be unknown, which gives the other text.
func BytesOr(n *int64, unknown string) string {
	if n == nil {
		return unknown
	}
	return Bytes(*n)
}

// Exact spells a size so that ParseBytes gives it back: "24GiB", or plain digits.
func Exact(n int64) string {
	switch {
	case n != 0 && n%GiB == 0:
		return strconv.FormatInt(n/GiB, 10) + "GiB"
	case n != 0 && n%MiB == 0:
		return strconv.FormatInt(n/MiB, 10) + "MiB"
	}
	return strconv.FormatInt(n, 10)
}

// Distance returns how far apart two sizes are.
func Distance(a, b int64) int64 { return max(a-b, b-a) }

var sizeText = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?)\s*(?:([kmgt])(ib|i|b|)|b|bytes?|)$`)

// ParseBytes reads a size such as "24GiB", "1.5 GB" or "1048576". GiB, Gi and
// G are binary; GB is decimal. Part of a byte is dropped.
func ParseBytes(text string) (int64, error) {
	m := sizeText.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil {
		return 0, fmt.Errorf("%.80q is not a size; write it like 24GiB, 512MiB or a number of bytes", text)
	}
	size, _ := new(big.Rat).SetString(m[1])
	base := big.NewRat(1024, 1)
	if m[3] == "b" {
		base = big.NewRat(1000, 1)
	}
	if m[2] != "" {
		for range strings.Index("kmgt", m[2]) + 1 {
			size.Mul(size, base)
		}
	}
	whole := new(big.Int).Quo(size.Num(), size.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("%q is past the largest 64-bit size", text)
	}
	return whole.Int64(), nil
}

// Mul multiplies sizes or counts that are not negative, and stops at math.MaxInt64.
func Mul(a, b int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high != 0 || low > math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(low)
}
