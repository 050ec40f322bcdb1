package version

import (
	"slices"
	"testing"
)

func TestCompare(t *testing.T) {
	want := []string{"none", "1.13.1", "2.9", "2.9.0", "2.9.1", "2.10.0", "10"}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, Compare)
	if !slices.Equal(got, want) {
		t.Errorf("sorted to %v", got)
	}
}

func TestCuDNNNumbers(t *testing.T) {
	for text, number := range map[string]int{"8.9.7": 8907, "9.1.0": 90100, "9.10.2": 91002} {
		if CuDNNNumber(text) != number || OfCuDNN(number) != text {
			t.Errorf("%s is %d, and %d is %s", text, CuDNNNumber(text), number, OfCuDNN(number))
		}
	}
}

func TestAPrefixIsOfWholeNumbers(t *testing.T) {
	if !HasPrefix("9.20.0", "9.20") || !HasPrefix("9.20", "9.20") || HasPrefix("9.20.0", "9.2") {
		t.Error("9.20 starts 9.20 and 9.20.0, and 9.2 starts neither")
	}
}
