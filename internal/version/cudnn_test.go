package version

import (
	"strings"
	"testing"
)

func TestBetween(t *testing.T) {
	for bounds, want := range map[[2]string]string{
		{"9.9", "9.11"}:           "9.9.0 9.10.0 9.10.1 9.10.2 9.11.0 9.11.1",
		{"9.10.2", "9.11.0"}:      "9.10.2 9.11.0",
		{"9.10.2.21", "9.11.0.1"}: "9.10.2 9.11.0",
		{"9.1", "9.2"}:            "9.1.0 9.1.1 9.2.0 9.2.1",
		{"8.9.7", "8"}:            "8.9.7",
		{"9.25", "9.25"}:          "9.25.1",
		{"9.20", "9.10"}:          "",
		{"7", "8.8"}:              "",
	} {
		got := CuDNNBetween(bounds[0], bounds[1])
		if strings.Join(got, " ") != want {
			t.Errorf("%v: %v, want %s", bounds, got, want)
		}
	}
}

func TestReleasesAreInOrder(t *testing.T) {
	previous := "0"
	for _, r := range CuDNNReleases() {
		if strings.Count(r, ".") != 2 || Compare(previous, r) >= 0 {
			t.Errorf("%s follows %s", r, previous)
		}
		previous = r
	}
	if NewestCuDNN() != previous {
		t.Errorf("the newest is %s, and the last %s", NewestCuDNN(), previous)
	}
}
