// Package oracle holds our rules and our tracer to real CUDA builds of PyTorch, which rehearse. It has only tests.
//
// They ask PyTorch 2.10 and the newest. `make oracle PYTHON=...` asks any other, with more layers and a new seed.
package oracle

import (
	"flag"
	"os"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

var (
	otherPython = flag.String("python", "", "the one Python to ask, in place of the test environments'")
	layerCount  = flag.Int("layers", 150, "how many random layers each PyTorch runs")
	seed        = flag.Uint64("seed", 1, "the seed of the random layers")
)

func TestMain(m *testing.M) {
	os.Setenv("CONVCLIFF_CACHE", testenv.Cache()) //nolint:errcheck // The name is valid.
	os.Exit(m.Run())
}

// eachPyTorch runs a check with the Python of each PyTorch that is asked, and a card for it.
func eachPyTorch(t *testing.T, check func(t *testing.T, python, card string)) {
	for release, card := range map[string]string{"cuda-2.10": "a100-80gb", "2.16": "h100-80gb"} {
		name := release
		if *otherPython != "" {
			name = card
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			python := *otherPython
			if python == "" {
				python = testenv.Python(t, release)
			}
			check(t, python, card)
		})
	}
}
