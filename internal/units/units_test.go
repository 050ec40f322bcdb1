package units

import (
	"math"
	"testing"
)

func TestBytes(t *testing.T) {
	for n, want := range map[int64]string{
		0: "0 B", 1023: "1023 B", 1024: "1.00 KiB", GiB - 1: "1.00 GiB", 118281600000: "110.16 GiB", -3 * MiB: "-3.00 MiB", math.MaxInt64: "8.00 EiB",
	} {
		if got := Bytes(n); got != want {
			t.Errorf("Bytes(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{
		"24GiB": 24 * GiB, "24 gib": 24 * GiB, "24G": 24 * GiB, "24GB": 24e9, "1.5MiB": 3 * MiB / 2, "0": 0, "512 B": 512, "85100068864": 85100068864,
	} {
		if got, err := ParseBytes(text); got != want || err != nil {
			t.Errorf("ParseBytes(%q) = %d, %v", text, got, err)
		}
		if again, _ := ParseBytes(Exact(want)); again != want {
			t.Errorf("%d came back from %q as %d", want, Exact(want), again)
		}
	}
	for _, text := range []string{"", "GiB", "-1GiB", "1,5GiB", "24 gigs", "9999999999TiB", "1e9"} {
		if n, err := ParseBytes(text); err == nil {
			t.Errorf("ParseBytes(%q) = %d", text, n)
		}
	}
}
