package text

import (
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/units"
)

func TestAFoldedKeyNamesExactlyItsValues(t *testing.T) {
	for values, want := range map[string]string{
		"32 33 34": "32..34", "32 48 64": "32..64:16", "16 32 64": "16..64:pow2", "350x9 351x9 352x9": "350..352x9",
		"1 2 7": "", "3 6 12": "", "3 2 1": "", "fp16 fp32": "", "8x8 9": "", "2.9.0 2.9.1": "",
	} {
		if got := keyRange(strings.Fields(values)); got != want {
			t.Errorf("%s: got %q, want %q", values, got, want)
		}
	}
}

func TestARangeOfSizesHasTheLeastAndTheGreatest(t *testing.T) {
	for want, sizes := range map[string][]int64{
		"4.00 GiB to 110.00 GiB": {12 * units.GiB, 110 * units.GiB, 4 * units.GiB}, "0 B to 12.00 MiB": {0, 12 * units.MiB},
	} {
		if got := sizeRange(sizes); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
