package version

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
)

// CuDNNReleases returns every release that NVIDIA is known to have published, oldest first.
func CuDNNReleases() []string { return slices.Clone(releases) }

// NewestCuDNN returns the newest known release.
func NewestCuDNN() string { return releases[len(releases)-1] }

// CuDNNBetween returns the known releases from first to last, both included, oldest
// first. A short version covers all that it matches, so "9.10" to "9.20" is
// 9.10.0 to the last 9.20.x. A build number is ignored.
func CuDNNBetween(first, last string) []string {
	first, last = WithoutBuild(first), WithoutBuild(last)
	return each.Keep(releases, func(r string) bool { return Compare(r, first) >= 0 && !Before(last, r) })
}

// Restorer is the cuDNN that best gives the workspaces of plans that another loses: the first that loses none.
const Restorer = "9.12.0"

// LosesPlans reports whether a cuDNN ranks some tensor-core plans that it cannot build without a GPU.
func LosesPlans(cudnn string) bool { return Compare(cudnn, "9.8") >= 0 && Compare(cudnn, "9.12") < 0 }

// releases lists NVIDIA's nvidia-cudnn-cu11, -cu12 and -cu13 wheels on PyPI for Linux on x86-64, from 8.9 on.
// Each has three numbers. Previews and the withdrawn 9.25.0 are left out.
var releases = strings.Fields(`
	8.9.0 8.9.1 8.9.2 8.9.4 8.9.5 8.9.6 8.9.7 9.0.0 9.1.0 9.1.1 9.2.0 9.2.1 9.3.0 9.4.0 9.5.0 9.5.1 9.6.0 9.7.0
	9.7.1 9.8.0 9.9.0 9.10.0 9.10.1 9.10.2 9.11.0 9.11.1 9.12.0 9.13.0 9.13.1 9.14.0 9.15.0 9.15.1 9.16.0 9.17.0
	9.17.1 9.18.0 9.18.1 9.19.0 9.19.1 9.20.0 9.21.0 9.21.1 9.22.0 9.23.0 9.23.1 9.23.2 9.24.0 9.24.1 9.25.1
	9.26.0 9.26.1 9.27.0 9.28.0 9.28.1 9.29.0`)
