package cudnnlib

import (
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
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
		var got []string
		for _, r := range Between(bounds[0], bounds[1]) {
			got = append(got, r.Version)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%v: %v, want %s", bounds, got, want)
		}
	}
}

func TestReleasesAreInOrder(t *testing.T) {
	previous := "0"
	for _, r := range Releases() {
		if strings.Count(r.Version, ".") != 2 || version.Compare(previous, r.Version) >= 0 {
			t.Errorf("%s follows %s", r.Version, previous)
		}
		previous = r.Version
	}
	if Newest().Version != previous {
		t.Errorf("the newest is %s, and the last %s", Newest().Version, previous)
	}
}

func TestEveryBuildIsAskedFor(t *testing.T) {
	for _, r := range Releases() {
		for _, cuda := range r.CUDA {
			if !slices.Contains(cudaMajors(r.Version), cuda) {
				t.Errorf("an install of %s never asks for CUDA %d", r.Version, cuda)
			}
		}
	}
}

func TestPyTorchShipsKnownReleases(t *testing.T) {
	for _, r := range torch.Releases() {
		if !before(r.CuDNN, "8.9") && len(Between(r.CuDNN, r.CuDNN)) != 1 {
			t.Errorf("PyTorch %s ships the unknown cuDNN %s", r.Version, r.CuDNN)
		}
	}
}
