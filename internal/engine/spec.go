package engine

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

// A Spec is a target, which is what a case runs on, as a user says it. The zero value of each
// field is its default.
type Spec struct {
	// Device is a profile's name or file, or a real device: "cuda:0", "cpu", or cards
	// of one model that share the cases, "cuda:0+cuda:1" or "cuda:all". A real one is
	// measured on only with [Options.Measure]. The default is planned for, never
	// measured on: this machine's first GPU, or else "a100-80gb".
	Device string
	// Torch is the release whose rules apply ("1.13", "2.9.0"), or "none" for bare
	// cuDNN. The default is the active Python's, or else the newest known.
	Torch string
	// CuDNN is a version ("9.20"), a prefix, the library's path, "none" to ask no cuDNN,
	// or "off" for torch.backends.cudnn.enabled = False. The default
	// is the active Python's when Torch is too, or else what Torch ships.
	CuDNN string
	// Memory is the capacity in bytes. The default is the device's.
	Memory int64
	// WorkspaceLimit is the largest cuDNN workspace allowed, such as "1GiB" or "0".
	// The default is no limit.
	WorkspaceLimit string
	// Runner is what runs a measured case: "cudnn", or "torch" for the Python's own
	// PyTorch. The default is "cudnn", and on the CPU "torch". With a profile as the
	// Device, "torch" rehearses: that PyTorch runs the case over a stand-in for the GPU.
	Runner string
	// API is the one of cuDNN's that the cudnn runner calls: "backend" or "legacy",
	// which also times every algorithm. The default is the one that Torch calls.
	API string
	// Python takes the place of [Options.Python].
	Python string
	// Allocator holds settings of PyTorch's allocator, as PYTORCH_CUDA_ALLOC_CONF does. The default is none.
	Allocator string
}

const (
	runnerCuDNN, runnerTorch = "cudnn", "torch"
	apiBackend, apiLegacy    = "backend", "legacy"
	// installed, for torch or cudnn, spells the default.
	installed = "installed"
	// latest, for cudnn, is the newest known release.
	latest = "latest"
)

func oneOf(to *string, what, text string, choices ...string) error {
	if !slices.Contains(choices, usererr.Fold(text)) {
		return usererr.Unknown(what, text, choices)
	}
	*to = usererr.Fold(text)
	return nil
}

// SpecKeys returns the names that [Spec.Set] takes, in a fixed order.
func SpecKeys() []string {
	return []string{"device", "python", "torch", "cudnn", "memory", "workspace_limit", "runner", "api", "allocator"}
}

// Set gives a key the value that text spells. It checks what needs no look at the machine.
// For torch and cudnn, "installed" spells the default.
func (s *Spec) Set(key, text string) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return usererr.Errorf("the value is empty")
	}
	if strings.EqualFold(text, targets.None) || strings.EqualFold(text, targets.Off) {
		text = strings.ToLower(text)
	}
	switch key {
	case "device":
		if targets.IsCUDA(text) {
			if _, err := targets.Ordinals(text); err != nil {
				return err
			}
		}
		s.Device = text
	case "python":
		s.Python = text
	case "runner":
		return oneOf(&s.Runner, "runner", text, runnerCuDNN, runnerTorch)
	case "api":
		return oneOf(&s.API, "API", text, apiBackend, apiLegacy)
	case "torch":
		if text == installed {
			s.Torch = ""
			return nil
		}
		if _, err := torch.Lookup(text); err != nil {
			return err
		}
		s.Torch = text
	case "cudnn":
		s.CuDNN = text
		if text == installed {
			s.CuDNN = ""
		} else if strings.EqualFold(text, latest) {
			s.CuDNN = version.NewestCuDNN()
		}
	case "allocator":
		if text == targets.None {
			s.Allocator = ""
			return nil
		}
		var err error
		s.Allocator, err = torch.NormalizeAllocator(text)
		return err
	case "memory":
		size, err := units.ParseBytes(text)
		if err != nil {
			return usererr.Errorf("%w", err)
		} else if size < units.MiB {
			return usererr.Errorf("%s is only %s; give a unit, as in 24GiB", text, units.Bytes(size))
		}
		s.Memory = size
	case "workspace_limit":
		if text == "none" {
			s.WorkspaceLimit = ""
			return nil
		}
		if _, err := units.ParseBytes(text); err != nil {
			return usererr.Errorf("%w", err)
		}
		s.WorkspaceLimit = text
	default:
		return usererr.Unknown("key", key, SpecKeys())
	}
	return nil
}

// UnderRelease returns the spec with another PyTorch, and the cuDNN that it ships.
func (s Spec) UnderRelease(version string) Spec {
	s.Torch = version
	if s.CuDNN != targets.None && s.CuDNN != targets.Off {
		s.CuDNN = ""
	}
	return s
}

// Settings returns the keys that are set and bear on planning, with the values that [Spec.Set] takes.
func (s Spec) Settings() [][2]string {
	all := [][2]string{{"device", s.Device}, {"torch", s.Torch}, {"cudnn", s.CuDNN},
		{"memory", phrase.Either(s.Memory > 0, units.Exact(s.Memory), "")},
		{"workspace_limit", s.WorkspaceLimit}, {"allocator", s.Allocator}}
	return each.Keep(all, func(pair [2]string) bool { return pair[1] != "" })
}
