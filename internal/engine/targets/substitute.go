package targets

import (
	"cmp"
	"slices"

	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/version"
)

// newRankings are the releases of cuDNN that give some layers other first plans than the release
// before them. docs/findings.md has the comparison, which does not show 9.11: that one changes only layers past
// 2³¹ elements, and dilated ones with a kernel of 1.
var newRankings = []string{"9.11", "9.13", "9.19", "9.21", "9.26", "9.27", "9.29"}

// bestChecked is the substitute that tests hold to figures from real GPUs under cuDNN 8 and 9.1.
const bestChecked = "9.10.2"

// bestSubstitute returns the library whose plans are most like those of a cuDNN: the one with the fewest
// changes of ranking between the two. Among equals it takes the best checked for a cuDNN that
// cannot plan, and otherwise the nearest release. There must be a library.
func bestSubstitute(libraries []cudnnlib.Library, cudnn string) cudnnlib.Library {
	changes := func(other string) (count int) {
		for _, release := range newRankings {
			if (version.Compare(cudnn, release) < 0) != (version.Compare(other, release) < 0) {
				count++
			}
		}
		return count
	}
	nearTo := cudnn
	if version.Compare(cudnn, "9.8") < 0 {
		nearTo = bestChecked
	}
	return slices.MinFunc(libraries, func(a, b cudnnlib.Library) int {
		return cmp.Or(changes(a.Version)-changes(b.Version), distance(a.Version, nearTo)-distance(b.Version, nearTo))
	})
}
