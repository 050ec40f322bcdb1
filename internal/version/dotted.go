package version

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Parts returns the first three numbers of a dotted version. One that is absent or no number is 0.
func Parts(version string) (parts [3]int) {
	for i := range parts {
		var part string
		part, version, _ = strings.Cut(version, ".")
		parts[i] = max(leadingNumber(part), 0)
	}
	return parts
}

// HasPrefix reports whether a version starts with the whole numbers of another: 9.20.0 with 9.20, but not with 9.2.
func HasPrefix(version, prefix string) bool { return strings.HasPrefix(version+".", prefix+".") }

// CuDNNNumber returns a version of cuDNN as cudnnGetVersion gives it, 91002 or 8907, or 0 for what is no version.
func CuDNNNumber(version string) int {
	p := Parts(version)
	if p[0] < 9 {
		return p[0]*1000 + p[1]*100 + p[2]
	}
	return p[0]*10000 + p[1]*100 + p[2]
}

// OfCuDNN undoes CuDNNNumber.
func OfCuDNN(number int) string {
	major := 10000
	if number < 90000 {
		major = 1000
	}
	return fmt.Sprintf("%d.%d.%d", number/major, number%major/100, number%100)
}

// Compare orders dotted versions by their numbers, so 2.9.1 is before
// 2.10. A part that is no number, such as "none", comes before all numbers.
func Compare(a, b string) int {
	for a != "" && b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		if c := cmp.Or(cmp.Compare(leadingNumber(x), leadingNumber(y)), cmp.Compare(x, y)); c != 0 {
			return c
		}
	}
	return cmp.Compare(a, b)
}

func leadingNumber(part string) int {
	n, err := strconv.Atoi(part[:len(part)-len(strings.TrimLeft(part, "0123456789"))])
	if err != nil {
		return -1
	}
	return n
}

// WithoutBuild turns "9.10.2.21" into "9.10.2", and leaves shorter versions alone.
func WithoutBuild(version string) string {
	parts := strings.Split(version, ".")
	return strings.Join(parts[:min(len(parts), 3)], ".")
}

// Before reports whether every release that starts with a prefix is older than limit.
func Before(prefix, limit string) bool {
	return Compare(prefix, limit) < 0 && !HasPrefix(limit, prefix)
}
