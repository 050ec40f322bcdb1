package fit

import "testing"

func TestHeadroom(t *testing.T) {
	for text, want := range map[string]int64{"": 0, "0": 0, "25%": 2 << 30, " 12.5 % ": 1 << 30, "2GiB": 2 << 30} {
		if got, err := Headroom(text, 8<<30); got != want || err != nil {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"10", "0.1", "100%", "-1%", "NaN%", "8GiB", "some"} {
		if _, err := Headroom(text, 8<<30); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
