// Package rehearse lets a CUDA build of PyTorch run with no GPU, over a stand-in for the CUDA runtime.
// PyTorch's dispatch, checks and allocator are its own, its cuDNN plans for a described card, and no
// kernel runs. The stand-in's source is in standin/. docs/guide/rehearsal.md says what it can and cannot show.
package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	_ "github.com/convcliff/convcliff/internal/engine/planner" // The stand-in starts this program as its restorer.
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
)

const (
	firstTorch, firstDeviceless = "2.8", "9.8"

	whatWorks = "it needs a CUDA build of PyTorch 2.8 or later, which `pip install torch` gives on Linux. " +
		"Name its Python with --python, or leave out --runner to plan"
)

// CheckBuild says why a Python has no PyTorch that can run a model or rehearse, if it has none, and what works.
func CheckBuild(py python.Env) error {
	var why string
	switch {
	case runtime.GOOS != "linux":
		why = "this is not Linux"
	case py.Path == "":
		why = "there is no Python"
	case py.Torch == "":
		why = py.Path + " has no PyTorch"
	case py.TorchCUDA == "":
		why = fmt.Sprintf("PyTorch %s in %s was built without CUDA", py.Torch, py.Path)
	case version.Compare(py.Torch, firstTorch) < 0:
		why = fmt.Sprintf("%s has PyTorch %s", py.Path, py.Torch)
	default:
		return nil
	}
	return usererr.Errorf("%s; %s", why, whatWorks)
}

// Check says why a Python cannot rehearse for a card, if it cannot, and what works.
func Check(py python.Env, card devices.Profile) error {
	if err := CheckBuild(py); err != nil {
		return err
	}
	library, found := cudnnlib.OfPython(py)
	if !found {
		return usererr.Errorf("no cuDNN was found beside PyTorch %s in %s; %s", py.Torch, py.Path, whatWorks)
	}
	if version.Compare(library.Version, firstDeviceless) < 0 {
		return usererr.Errorf("PyTorch %s in %s has cuDNN %s, and only %s and later plan without a GPU; %s",
			py.Torch, py.Path, library.Version, firstDeviceless, whatWorks)
	}
	if card.Plannable(library.Version) != nil && card.Plannable(card.SuggestedCuDNN()) == nil {
		return usererr.Errorf("PyTorch %s has cuDNN %s, which cannot plan for %s; "+
			"rehearse with a PyTorch that has cuDNN %s, or leave out --runner to plan",
			py.Torch, library.Version, card.Name, card.SuggestedCuDNN())
	}
	return card.Plannable(library.Version)
}

// Environment checks that a Python can rehearse, and returns what it needs added to its environment to do so.
// A capacity of 0 is the card's own. The restorer is as in a [Stage].
func Environment(ctx context.Context, py python.Env, card devices.Profile, capacity int64,
	restorer string) ([]string, error) {
	if err := Check(py, card); err != nil {
		return nil, err
	}
	stage := Stage{Card: card, TotalBytes: cmp.Or(capacity, card.TotalBytes), CUDA: py.TorchCUDA, Restorer: restorer}
	return stage.Environment(ctx)
}

// NoKernels warns of a PyTorch that was not built for a card, which the stand-in's launches do not notice.
func NoKernels(torchBuild string, card devices.Profile) warning.Warning {
	return warning.New(warning.CardUnsupported, `PyTorch %s was not built for %s (compute capability %s), `+
		`so expect "no kernel image is available"`, torchBuild, card.Name, card.Capability())
}

// A Stage is the card that one process rehearses on. It must be the process's only one, since cuDNN
// applies what it learnt of one card to the next.
type Stage struct {
	Card devices.Profile
	// TotalBytes is the capacity, of which the card's CUDA context takes its share.
	TotalBytes int64
	// CUDA is the version that the PyTorch was built for, such as "12.8".
	CUDA string
	// Restorer is the path of the cuDNN that gives the workspaces of the plans that PyTorch's own loses, or "".
	Restorer string
}

// Environment returns what a process needs added to its environment to rehearse.
func (s Stage) Environment(ctx context.Context) ([]string, error) {
	folder, err := installed(ctx)
	if err != nil {
		return nil, err
	}
	return s.EnvironmentFor(folder), nil
}

// EnvironmentFor is Environment for a stand-in that [Install] has put in a folder.
func (s Stage) EnvironmentFor(folder string) []string {
	cuda := version.Parts(s.CUDA)
	program, _ := os.Executable() // Without it plans stay lost, and their records say so.
	return []string{
		// LD_PRELOAD cannot hold a path with a space, so it has only the name.
		prepend("LD_PRELOAD", libraryName), prepend("LD_LIBRARY_PATH", folder), "TRITON_LIBCUDA_PATH=" + folder,
		"CUDA_VISIBLE_DEVICES=0",
		"CONVCLIFF_CARD=" + string(s.Card.CuDNNJSON()),
		"CONVCLIFF_CARD_NAME=" + s.Card.GPU,
		fmt.Sprint("CONVCLIFF_CARD_TOTAL=", s.TotalBytes),
		fmt.Sprint("CONVCLIFF_CARD_USABLE=", max(s.TotalBytes-s.Card.ContextBytes, 0)),
		fmt.Sprint("CONVCLIFF_CARD_CUDA=", cuda[0]*1000+cuda[1]*10),
		"CONVCLIFF_CARD_PROGRAM=" + program, "CONVCLIFF_CARD_RESTORER=" + s.Restorer,
		// Kernels that PyTorch compiles for this card have no place in the user's cache.
		"USE_PYTORCH_KERNEL_CACHE=0",
	}
}

func prepend(variable, entry string) string {
	return variable + "=" + strings.TrimSuffix(entry+":"+os.Getenv(variable), ":")
}
