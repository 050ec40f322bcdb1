package engine

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

// A Spec is a target as a user says it. It is bench.Target, which documents it, and the two convert into each other.
type Spec struct {
	Device, Torch, CuDNN string
	Memory               int64
	WorkspaceLimit       string
	Runner, API, Python  string
	Allocator            string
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
	if !slices.Contains(choices, input.Fold(text)) {
		return input.Unknown(what, text, choices)
	}
	*to = input.Fold(text)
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
		return input.Errorf("the value is empty")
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
			s.CuDNN = cudnnlib.Newest().Version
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
			return input.Errorf("%w", err)
		} else if size < units.MiB {
			return input.Errorf("%s is only %s; give a unit, as in 24GiB", text, units.Bytes(size))
		}
		s.Memory = size
	case "workspace_limit":
		if text == "none" {
			s.WorkspaceLimit = ""
			return nil
		}
		if _, err := units.ParseBytes(text); err != nil {
			return input.Errorf("%w", err)
		}
		s.WorkspaceLimit = text
	default:
		return input.Unknown("key", key, SpecKeys())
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
