package bench

import (
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

// A Target is what a case runs on, as a user says it. The zero value of each
// field is its default.
type Target struct {
	// Device is a profile's name or file. The default is "a100-80gb".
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
}

// TargetKeys returns the names that [Target.Set] takes, in a fixed order.
func TargetKeys() []string { return []string{"device", "torch", "cudnn", "memory", "workspace_limit"} }

// Set gives a key the value that text spells. It checks what needs no look at the machine.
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
		t.Device = text
	case "torch":
		if _, err := torch.Lookup(text); err != nil {
			return err
		}
		t.Torch = text
	case "cudnn":
		t.CuDNN = text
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
