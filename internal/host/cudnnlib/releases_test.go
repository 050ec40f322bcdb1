package cudnnlib

import (
	"slices"
	"testing"

	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
)

func TestEveryBuildIsAskedFor(t *testing.T) {
	// The first and the last release that PyPI has for each CUDA.
	newest := version.NewestCuDNN()
	for cuda, ends := range map[int][2]string{11: {"8.9.0", "9.10.2"}, 12: {"8.9.0", newest}, 13: {"9.12.0", newest}} {
		for _, release := range version.CuDNNBetween(ends[0], ends[1]) {
			if !slices.Contains(cudaMajors(release), cuda) {
				t.Errorf("an install of %s never asks for CUDA %d", release, cuda)
			}
		}
	}
}

func TestPyTorchShipsKnownReleases(t *testing.T) {
	for _, r := range torch.Releases() {
		if !version.Before(r.CuDNN, "8.9") && len(version.CuDNNBetween(r.CuDNN, r.CuDNN)) != 1 {
			t.Errorf("PyTorch %s ships the unknown cuDNN %s", r.Version, r.CuDNN)
		}
	}
}
