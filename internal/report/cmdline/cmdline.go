// Package cmdline spells a case and its target as the flags that ask for it again.
package cmdline

import (
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Flag returns the flag for a key: "--in-channels".
func Flag(key string) string { return "--" + strings.ReplaceAll(key, "_", "-") }

// Args spells key and value pairs as arguments.
func Args(pairs [][2]string) []string {
	var args []string
	for _, pair := range pairs {
		switch flag, value := Flag(pair[0]), pair[1]; {
		case value == "true":
			args = append(args, flag)
		case value == "false" || strings.HasPrefix(value, "-"):
			args = append(args, flag+"="+value)
		default:
			args = append(args, flag, value)
		}
	}
	return args
}

// TargetSettings returns the pairs that engine.Spec.Set needs to plan for a
// record's target anywhere. The cuDNN that the PyTorch ships is left out, so
// that another may stand in for it, and so is the device's own memory.
func TargetSettings(t results.Target) [][2]string {
	pairs := [][2]string{{"device", t.Device}, {"torch", t.Torch}}
	if release, err := torch.Lookup(t.Torch); err != nil || release.Bare() || release.CuDNN != t.CuDNN {
		pairs = append(pairs, [2]string{"cudnn", t.CuDNN})
	}
	if known, _ := devices.BuiltIn(t.Device); t.CapacityBytes > 0 && t.CapacityBytes != known.TotalBytes {
		pairs = append(pairs, [2]string{"memory", units.Exact(t.CapacityBytes)})
	}
	if t.WorkspaceLimit != "" {
		pairs = append(pairs, [2]string{"workspace_limit", string(t.WorkspaceLimit)})
	}
	if t.Allocator != "" {
		pairs = append(pairs, [2]string{"allocator", t.Allocator})
	}
	return pairs
}

// Command returns the shell line that runs a command, such as "explain", on a case and target.
func Command(name string, c conv.Case, t results.Target) string {
	return Join(append([]string{"convcliff", name}, Args(append(c.Settings(), TargetSettings(t)...))...)...)
}

// Explain returns the shell line that explains a record. For a profile of the user's own it names the file,
// which for a record of convcliff 0.1 it takes to be NAME.json.
func Explain(r *results.Record) string {
	t := r.UsualTarget()
	isThisMachines := r.Env.GPU != "" // A card that ran the case is found again by its name.
	switch {
	case r.Env.ProfileFile != "":
		t.Device = "./" + r.Env.ProfileFile
	case !isThisMachines && !isBuiltIn(t.Device):
		t.Device += ".json"
	}
	return Command("explain", r.Case, t)
}

// isBuiltIn reports whether --device takes a profile's name with no file.
func isBuiltIn(device string) bool {
	if _, is := devices.BuiltIn(device); is {
		return true
	}
	p, err := devices.Load(device) // It may be a capability and a size.
	return err == nil && p.Path == ""
}

func needsQuotes(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-", r)
}

// Quote returns text as one word of a POSIX shell, on one line.
func Quote(text string) string {
	if text != "" && !strings.ContainsFunc(text, needsQuotes) {
		return text
	}
	return "'" + strings.ReplaceAll(phrase.Printable(text), "'", `'\''`) + "'"
}

// Join quotes each argument, and joins them into a shell line.
func Join(args ...string) string {
	return strings.Join(each.Map(args, Quote), " ")
}
