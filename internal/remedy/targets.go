package remedy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
)

// ToRelease is another PyTorch, with the cuDNN that it ships.
func ToRelease(release string) Change {
	return Change{Kind: Torch, Text: "use PyTorch " + release, Shell: "pip install torch==" + release}
}

// ToCuDNN is another cuDNN under the target's PyTorch.
func ToCuDNN(target *engine.Target, cudnn string) Change {
	change := Change{Kind: CuDNN, Text: "use cuDNN " + cudnn}
	if !target.Rules.Release.Bare() {
		change.Shell = fmt.Sprintf("pip install --no-deps 'nvidia-cudnn-cu12==%s.*'  # -cu13 for CUDA 13",
			cudnn)
	}
	return change
}

// OtherCuDNNs returns the newest and the oldest installed cuDNN that the target's PyTorch would load,
// among those under which isWorthTrying holds.
func OtherCuDNNs(target *engine.Target, isWorthTrying func(torch.Env) bool) []string {
	if target.Library == "" {
		return nil
	}
	release := target.Rules.Release
	var versions []string
	for _, cudnn := range InstalledCuDNNs() {
		env := target.Rules
		env.CuDNN = cudnn
		// PyTorch refuses a cuDNN of another major version, or one older than it was built against.
		loads := release.Bare() || strings.HasPrefix(cudnn, release.CuDNN[:2]) && version.Compare(cudnn, release.CuDNN) >= 0
		if loads && cudnn != string(target.Env.CuDNNLoaded) && isWorthTrying(env) {
			versions = append(versions, cudnn)
		}
	}
	if len(versions) == 0 {
		return nil
	}
	return slices.Compact([]string{versions[len(versions)-1], versions[0]})
}

// InstalledCuDNNs returns the versions on this machine that can plan without a GPU, oldest first.
func InstalledCuDNNs() (versions []string) {
	for _, lib := range cudnnlib.Find(python.Env{}) {
		if version.Compare(lib.Version, "9.8") >= 0 {
			versions = append(versions, lib.Version)
		}
	}
	slices.SortFunc(versions, version.Compare)
	return slices.Compact(versions)
}

// againstFragments holds the allocator's settings that lose less memory between blocks, the best first.
var againstFragments = []string{"expandable_segments:True", "max_split_size_mb:128"}

// An AllocatorChange gives the allocator one more setting.
type AllocatorChange struct {
	Change
	Settings string // all of PYTORCH_CUDA_ALLOC_CONF
}

// AgainstFragments returns the changes to the allocator's settings that a release takes.
func AgainstFragments(env torch.Env) (list []AllocatorChange) {
	if env.Release.Bare() {
		return nil
	}
	inForce := env.Allocator
	for _, setting := range againstFragments {
		key, _, _ := strings.Cut(setting, ":")
		kept := slices.DeleteFunc(strings.Split(inForce, ","),
			func(other string) bool { return other == "" || strings.HasPrefix(other, key+":") })
		env.Allocator = strings.Join(append(kept, setting), ",")
		if strings.Contains(inForce, setting) || len(torch.NewLedger(env).IgnoredSettings()) > 0 {
			continue
		}
		code := fmt.Sprintf("import os  # before torch is imported\nos.environ[\"PYTORCH_CUDA_ALLOC_CONF\"] = %q",
			env.Allocator)
		change := Change{Kind: Allocator, Text: "give the allocator " + setting, ForModel: code}
		list = append(list, AllocatorChange{change, env.Allocator})
	}
	return list
}
