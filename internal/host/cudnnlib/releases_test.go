package cudnnlib

import (
	"slices"
	"testing"

	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
)

func TestEveryBuildIsAskedFor(t *testing.T) {
	for _, r := range version.CuDNNReleases() {
		for _, cuda := range r.CUDA {
			if !slices.Contains(cudaMajors(r.Version), cuda) {
				t.Errorf("an install of %s never asks for CUDA %d", r.Version, cuda)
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
