package version

import (
	"slices"
)

// A CuDNNRelease is a version of cuDNN that NVIDIA has published. It need not be installed.
type CuDNNRelease struct {
	// Version has three numbers, such as "9.10.2".
	Version string
	// CUDA holds the major versions of CUDA that it is built for, in rising order. Callers must not change it.
	CUDA []int
}

// CuDNNReleases returns every known release, oldest first.
func CuDNNReleases() []CuDNNRelease { return slices.Clone(releases) }

// NewestCuDNN returns the newest known release.
func NewestCuDNN() CuDNNRelease { return releases[len(releases)-1] }

// CuDNNBetween returns the known releases from first to last, both included, oldest
// first. A short version covers all that it matches, so "9.10" to "9.20" is
// 9.10.0 to the last 9.20.x. A build number is ignored.
func CuDNNBetween(first, last string) []CuDNNRelease {
	first, last = WithoutBuild(first), WithoutBuild(last)
	var list []CuDNNRelease
	for _, r := range releases {
		reached := Compare(r.Version, first) >= 0
		passed := Before(last, r.Version)
		if reached && !passed {
			list = append(list, r)
		}
	}
	return list
}

// Restorer is the cuDNN that best gives the workspaces of plans that another loses: the first that loses none.
const Restorer = "9.12.0"

// LosesPlans reports whether a cuDNN ranks some tensor-core plans that it cannot build without a GPU.
func LosesPlans(cudnn string) bool { return Compare(cudnn, "9.8") >= 0 && Compare(cudnn, "9.12") < 0 }

// releases lists NVIDIA's nvidia-cudnn-cu11, -cu12 and -cu13 wheels on PyPI for
// Linux on x86-64, from 8.9 on. Previews and the withdrawn 9.25.0 are left out.
var releases = []CuDNNRelease{
	{"8.9.0", []int{11, 12}},
	{"8.9.1", []int{11, 12}},
	{"8.9.2", []int{11, 12}},
	{"8.9.4", []int{11, 12}},
	{"8.9.5", []int{11, 12}},
	{"8.9.6", []int{11, 12}},
	{"8.9.7", []int{12}},
	{"9.0.0", []int{11, 12}},
	{"9.1.0", []int{11, 12}},
	{"9.1.1", []int{11, 12}},
	{"9.2.0", []int{11, 12}},
	{"9.2.1", []int{11, 12}},
	{"9.3.0", []int{11, 12}},
	{"9.4.0", []int{11, 12}},
	{"9.5.0", []int{11, 12}},
	{"9.5.1", []int{11, 12}},
	{"9.6.0", []int{11, 12}},
	{"9.7.0", []int{11, 12}},
	{"9.7.1", []int{11, 12}},
	{"9.8.0", []int{11, 12}},
	{"9.9.0", []int{11, 12}},
	{"9.10.0", []int{11, 12}},
	{"9.10.1", []int{11, 12}},
	{"9.10.2", []int{11, 12}},
	{"9.11.0", []int{12}},
	{"9.11.1", []int{12}},
	{"9.12.0", []int{12, 13}},
	{"9.13.0", []int{12, 13}},
	{"9.13.1", []int{12, 13}},
	{"9.14.0", []int{12, 13}},
	{"9.15.0", []int{12, 13}},
	{"9.15.1", []int{12, 13}},
	{"9.16.0", []int{12, 13}},
	{"9.17.0", []int{12, 13}},
	{"9.17.1", []int{12, 13}},
	{"9.18.0", []int{12, 13}},
	{"9.18.1", []int{12, 13}},
	{"9.19.0", []int{12, 13}},
	{"9.19.1", []int{13}},
	{"9.20.0", []int{12, 13}},
	{"9.21.0", []int{12, 13}},
	{"9.21.1", []int{12, 13}},
	{"9.22.0", []int{12, 13}},
	{"9.23.0", []int{12, 13}},
	{"9.23.1", []int{12, 13}},
	{"9.23.2", []int{12, 13}},
	{"9.24.0", []int{12, 13}},
	{"9.24.1", []int{12, 13}},
	{"9.25.1", []int{12, 13}},
	{"9.26.0", []int{12, 13}},
	{"9.26.1", []int{12, 13}},
	{"9.27.0", []int{12, 13}},
	{"9.28.0", []int{12, 13}},
	{"9.28.1", []int{12, 13}},
	{"9.29.0", []int{12, 13}},
}
