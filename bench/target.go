package bench

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/targets"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

// A Target is what a case runs on, as a user says it. The zero value of each
// field is its default.
type Target struct {
	// Device is a profile's name or file, or a real device: "cuda:0", "cpu", or cards
	// of one model that share the cases, "cuda:0+cuda:1" or "cuda:all". A real one is
	// measured on only with [Options.Measure]. The default is planned for, never
	// measured on: this machine's first GPU, or else "a100-80gb".
	Device string
	// Torch is the release whose rules apply ("1.13", "2.9.0"), or "none" for bare
	// cuDNN. The default is the active Python's, or else the newest known.
	Torch string
	// CuDNN is a version ("9.20"), a prefix, the library's path, or "none". The
	// default is the active Python's when Torch is too, or else what Torch ships.
	CuDNN string
	// Memory is the capacity in bytes. The default is the device's.
	Memory int64
	// WorkspaceLimit is the largest cuDNN workspace allowed, such as "1GiB" or "0".
	// The default is no limit.
	WorkspaceLimit string
	// Runner is what runs a measured case: "cudnn", or "torch" for the Python's own
	// PyTorch. The default is "cudnn", and on the CPU "torch".
	Runner string
	// API is the one of cuDNN's that the cudnn runner calls: "backend" or "legacy",
	// which also times every algorithm. The default is the one that Torch calls.
	API string
	// Python takes the place of [Options.Python].
	Python string
}

const (
	runnerCuDNN, runnerTorch = "cudnn", "torch"
	apiBackend, apiLegacy    = "backend", "legacy"
	// installed, for torch or cudnn, spells the default.
	installed = "installed"
)

func oneOf(to *string, what, text string, choices ...string) error {
	if !slices.Contains(choices, input.Fold(text)) {
		return input.Unknown(what, text, choices)
	}
	*to = input.Fold(text)
	return nil
}

// TargetKeys returns the names that [Target.Set] takes, in a fixed order.
func TargetKeys() []string {
	return []string{"device", "python", "torch", "cudnn", "memory", "workspace_limit", "runner", "api"}
}

// Set gives a key the value that text spells. It checks what needs no look at the machine.
// For torch and cudnn, "installed" spells the default.
func (t *Target) Set(key, text string) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return input.Errorf("the value is empty")
	}
	if strings.EqualFold(text, "none") {
		text = "none"
	}
	switch key {
	case "device":
		if targets.IsCUDA(text) {
			if _, err := targets.Ordinals(text); err != nil {
				return err
			}
		}
		t.Device = text
	case "python":
		t.Python = text
	case "runner":
		return oneOf(&t.Runner, "runner", text, runnerCuDNN, runnerTorch)
	case "api":
		return oneOf(&t.API, "API", text, apiBackend, apiLegacy)
	case "torch":
		if text == installed {
			t.Torch = ""
			return nil
		}
		if _, err := torch.Lookup(text); err != nil {
			return err
		}
		t.Torch = text
	case "cudnn":
		if t.CuDNN = text; text == installed {
			t.CuDNN = ""
		}
	case "memory":
		size, err := units.ParseBytes(text)
		if err != nil {
			return input.Errorf("%w", err)
		} else if size < units.MiB {
			return input.Errorf("%s is only %s; give a unit, as in 24GiB", text, units.Bytes(size))
		}
		t.Memory = size
	case "workspace_limit":
		if text == "none" {
			t.WorkspaceLimit = ""
			return nil
		}
		if _, err := units.ParseBytes(text); err != nil {
			return input.Errorf("%w", err)
		}
		t.WorkspaceLimit = text
	default:
		return input.Unknown("key", key, TargetKeys())
	}
	return nil
}
