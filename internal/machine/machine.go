// Package machine fits a sweep's spec to the GPUs and the PyTorch that are here.
//
// A spec names what to plan for. Before the command runs one, [Machine.Adapt] puts this machine's cards in place of
// devices that the user did not choose, and the installed releases in place of those that cannot run here.
package machine

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/sweeps"
)

// A Machine fits a spec to the GPUs and the PyTorch that are here.
type Machine struct {
	// NeedsGPU is whether an option was given that only a measured sweep can meet.
	NeedsGPU bool
	// Insisted reports whether the user gave a key as a flag, which is then left alone.
	Insisted func(key string) bool
	// Preset is the name of the preset that the spec is, or "".
	Preset string
	// Python names the Python of a spec that has none, or is "" for the active one.
	Python string
	// Log is told of each change.
	Log io.Writer
}

// Adapt changes the spec's devices and, where the installed PyTorch runs the cases, its releases.
func (m Machine) Adapt(ctx context.Context, spec *sweeps.Spec) error {
	chosen, err := m.chooseDevices(ctx, spec)
	if err != nil {
		return err
	}
	if m.NeedsGPU && !slices.ContainsFunc(chosen, targets.IsCUDA) {
		return usererr.Errorf("--verify and --timeline need a GPU to measure on, such as --device cuda:0")
	}
	if !has(spec.Values("runner"), "torch") && !has(chosen, targets.CPU) {
		return m.adaptPreset(spec, chosen)
	}
	for _, own := range [][2]string{{"torch", "PyTorch"}, {"cudnn", "PyTorch's own cuDNN"}} {
		key := own[0]
		if values := spec.Values(key); len(values) > 0 && !m.Insisted(key) {
			m.note("the installed %s runs the cases, in place of the spec's %s: %s", own[1], key, strings.Join(values, ", "))
			_ = spec.Set(key, "installed") // Both keys take it.
		}
	}
	return nil
}

// adaptPreset has a preset that is measured take this machine's own PyTorch and cuDNN. The releases that it names
// are there to be planned for, and another cuDNN would have to run in the place of theirs.
func (m Machine) adaptPreset(spec *sweeps.Spec, chosen []string) error {
	isPlanned := slices.ContainsFunc(chosen, func(name string) bool { return !targets.IsCUDA(name) })
	if m.Preset == "" || m.Preset == "torch-versions" || isPlanned || m.Insisted("torch") || !m.hasCUDATorch(spec) {
		return nil
	}
	m.note("measuring under the installed PyTorch, in place of the preset's torch: %s",
		strings.Join(spec.Values("torch"), ", "))
	_ = spec.Set("torch", "installed") // The key takes it.
	isGiven := func(key string) bool { return len(spec.Values(key)) > 0 }
	if m.Preset != "channel-cliff" || !has(spec.Values("in_channels"), "63") ||
		slices.ContainsFunc([]string{"runner", "cudnn", "api", "workspace_limit"}, isGiven) {
		return nil
	}
	m.note("the last case runs in PyTorch with cuDNN off, which gives PyTorch 1.13's error in any release")
	return spec.AddCase(map[string]string{"in_channels": "63", "runner": "torch", "cudnn": targets.Off})
}

func has(values []string, word string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, word) })
}

func (m Machine) note(format string, args ...any) {
	fmt.Fprintln(m.Log, "note:", phrase.Printable(fmt.Sprintf(format, args...)))
}

// onlyWantsTorch reports whether a rehearsal can give what is asked for, but for the times.
func (m Machine) onlyWantsTorch(spec *sweeps.Spec) bool {
	return !m.NeedsGPU && has(spec.Values("runner"), "torch") && !has(spec.Values("runner"), "cudnn")
}

func (m Machine) hasCUDATorch(spec *sweeps.Spec) bool {
	name := m.Python
	if named := spec.Values("python"); len(named) > 0 {
		name = named[0]
	}
	py, _ := python.Find(name) // One that does not work has none.
	return py.TorchCUDA != ""
}

// chooseDevices defaults to the first GPU, and makes one device of the cards of each model.
func (m Machine) chooseDevices(ctx context.Context, spec *sweeps.Spec) ([]string, error) {
	resolver, asked := targets.NewResolver(targets.None, false, m.Log), spec.Values("device")
	needsOne := m.NeedsGPU || len(spec.Values("runner")) > 0 || has(spec.Values("api"), "legacy")
	isSettled := m.Insisted("device") || slices.ContainsFunc(asked, targets.IsCUDA) || has(asked, targets.CPU)
	if !isSettled && m.onlyWantsTorch(spec) && !resolver.HasGPU(ctx) && m.hasCUDATorch(spec) {
		m.note("there is no GPU to measure on, so PyTorch rehearses the cases")
		isSettled = true
	}
	names := asked
	if !isSettled && (needsOne || len(asked) == 0 && resolver.HasGPU(ctx)) {
		names = []string{targets.FirstGPU}
	}
	if len(names) == 0 {
		return nil, spec.Set("device", devices.Default) // The bench need not look for a GPU again.
	}
	cards := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !targets.IsCUDA(name) })
	if len(cards) == 0 {
		return names, nil
	}
	pools, err := resolver.Pools(ctx, cards...)
	if err != nil {
		return nil, fmt.Errorf("--device %s: %w", strings.Join(cards, ","), err)
	}
	if !slices.Equal(names, asked) {
		m.note("measuring on cuda:0; to plan instead, add --device %s", pools[0].Profile.Name)
	}
	names = slices.DeleteFunc(slices.Clone(names), targets.IsCUDA)
	for _, pool := range pools {
		names = append(names, pool.String())
	}
	if slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(asked))) {
		return names, nil // A spec may give each case its own.
	}
	return names, spec.Set("device", names...)
}
