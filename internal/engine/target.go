package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine/planner"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A Target is what a Spec comes to on this machine. It is shared, and must not be changed.
type Target struct {
	results.Target // as records will hold it
	Spec           Spec
	Env            results.Env
	Profile        devices.Profile
	// Rules says where PyTorch's rules apply.
	Rules torch.Env
	// Library is the path of the cuDNN that answers, or "" if none does.
	Library string
	// Restorer is the later cuDNN that gives the workspaces of the plans that Library loses, if one does.
	Restorer cudnnlib.Library
	// Warnings are those that a case gets if it reaches cuDNN.
	Warnings warning.List

	engine *Engine
	source planner.Source
	// general is the part of Warnings that holds for cases that do not reach cuDNN too.
	general warning.List
	live    *live // nil unless the target is measured or rehearsed
}

// Open settles a target's defaults, and checks that its cuDNN loads and plans.
// Each target is resolved once.
func (e *Engine) Open(ctx context.Context, spec Spec) (*Target, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t := e.targets[spec]; t != nil {
		return t, nil
	}
	python := cmp.Or(spec.Python, e.options.Python)
	if e.resolvers[python] == nil {
		e.resolvers[python] = targets.NewResolver(python, e.options.Install, e.options.Log)
	}
	resolve := e.openPlanned
	if e.measures(spec) {
		resolve = e.openMeasured
	} else if rehearses(spec) {
		resolve = e.openRehearsed
	}
	t, err := resolve(ctx, e.resolvers[python], spec)
	if err != nil {
		return nil, err
	}
	t.engine = e
	e.targets[spec] = t
	return t, nil
}

// Engine returns the engine that opened the target.
func (t *Target) Engine() *Engine { return t.engine }

// UnderRelease opens the target with another PyTorch, and the cuDNN that it ships.
func (t *Target) UnderRelease(ctx context.Context, version string) (*Target, error) {
	return t.engine.Open(ctx, t.Spec.UnderRelease(version))
}

// Run returns the record of one case on the target, as [Engine.Run] does.
func (t *Target) Run(ctx context.Context, c conv.Case) (results.Record, error) {
	return t.engine.Run(ctx, c, t.Spec)
}

// ByRules returns what PyTorch's rules make of a valid case, with no cuDNN asked.
func (t *Target) ByRules(c conv.Case) torch.Outcome { return torch.Run(c, t.Rules, nil) }

func (e *Engine) openPlanned(ctx context.Context, resolver *targets.Resolver, spec Spec) (*Target, error) {
	switch {
	case strings.EqualFold(spec.Device, targets.CPU):
		return nil, badKey("device", "only a sweep runs cases on the CPU; to plan, name a GPU such as %s", devices.Default)
	case spec.Runner != "":
		return nil, badKey("runner",
			"it runs cases on a real device, such as --device cuda:0; a profile is planned for, or rehearsed with torch")
	case spec.API == apiLegacy:
		return nil, badKey("api", "the legacy API answers only on a real GPU, such as --device cuda:0")
	}
	resolved, err := resolver.Resolve(ctx, spec.Device, spec.Torch, spec.CuDNN)
	if err != nil {
		return nil, err
	}
	t, err := newTarget(spec, resolved)
	if err == nil && t.Library != "" {
		err = e.load(ctx, t, resolved)
	}
	return t, err
}

func badKey(key, format string, args ...any) error {
	return &targets.Error{Key: key, Err: usererr.Errorf(format, args...)}
}

func newTarget(spec Spec, r targets.Resolved) (*Target, error) {
	capacity := cmp.Or(spec.Memory, r.Profile.TotalBytes)
	if capacity < 0 {
		return nil, usererr.Errorf("memory: %d is negative", capacity)
	}
	t := &Target{
		Target: results.Target{Device: r.Profile.Name, Torch: r.Release.Version, CuDNN: r.CuDNN, CapacityBytes: capacity},
		Spec:   spec, Env: results.Env{Convcliff: version.Number}, Profile: r.Profile, Library: r.Library.Path,
		Warnings: slices.Concat(r.Warnings, r.CuDNNWarnings), general: r.Warnings,
		source:   planner.Source{Library: r.Library.Path, Device: string(r.Profile.CuDNNJSON()), Restorer: r.Restorer.Path},
		Restorer: r.Restorer,
	}
	if usual := usualCapacity(r.Profile, targets.IsCUDA(spec.Device)); spec.Memory == 0 && usual != capacity {
		t.Env.UsualCapacityBytes = usual
	}
	if r.Profile.Path != "" {
		t.Env.ProfileFile = filepath.Base(r.Profile.Path)
	}
	t.Allocator = spec.Allocator
	t.Rules = torch.Env{
		Release: r.Release, CuDNN: r.CuDNN, CuDNNOff: r.CuDNN == targets.Off, Allocator: spec.Allocator,
		DeviceVer: r.Profile.DeviceVer, SMs: r.Profile.SMs, Variables: torch.VariablesIn(os.Environ()),
		Total: capacity, Capacity: max(capacity-r.Profile.ContextBytes, 0),
	}
	if spec.WorkspaceLimit != "" {
		limit, err := units.ParseBytes(spec.WorkspaceLimit)
		if err != nil {
			return nil, usererr.Errorf("workspace_limit: %w", err)
		}
		t.WorkspaceLimit, t.Rules.WorkspaceLimit = json.Number(strconv.FormatInt(limit, 10)), &limit
	}
	t.Env.Variables = strings.Join(t.Rules.Variables.PlanSettings(r.Release), " ")
	return t, nil
}

// usualCapacity returns the total by which cards of one model count as one target, although
// their drivers keep back different amounts: a built-in profile's, if it is within 2%.
// That of any other live card is rounded up to an even number of GiB, as on its box.
func usualCapacity(p devices.Profile, isLive bool) int64 {
	if known, is := devices.BuiltIn(p.Name); is && units.Distance(p.TotalBytes, known.TotalBytes) <= known.TotalBytes/50 {
		return known.TotalBytes
	}
	if isLive {
		const step = 2 * units.GiB
		return (p.TotalBytes + step - 1) / step * step
	}
	return p.TotalBytes
}

// load has a worker load the target's cuDNN, and takes the library's own word for its version.
func (e *Engine) load(ctx context.Context, t *Target, r targets.Resolved) error {
	about, err := e.pool.Check(ctx, t.source)
	if err != nil {
		return err
	}
	if err := r.Profile.Plannable(about.Version); err != nil {
		return &targets.Error{Key: "cudnn", Err: err}
	}
	if doubt := r.Profile.PlanningDoubt(about.Version); doubt != "" {
		t.Warnings.Add(warning.CardTooNew, "%s", doubt)
	}
	if !about.NVRTC {
		t.Warnings.Add(warning.NVRTCMissing,
			"NVRTC is not beside this cuDNN, so its runtime-compiled engines are left out of the ranking")
	}
	t.Env.Planning = results.PlanningMethod
	return t.loaded(about.Version, r.Library.Version)
}

// loaded notes the version that the library gave, where its files said expected.
func (t *Target) loaded(actual, expected string) error {
	if !version.HasPrefix(actual, expected) {
		return fmt.Errorf("%s says that it is cuDNN %s, but its files say %s; install it again", t.Library, actual, expected)
	}
	t.Env.CuDNNLoaded, t.Rules.PlannedBy = results.Text(actual), actual
	if t.CuDNN == expected {
		t.CuDNN, t.Rules.CuDNN = actual, actual
	}
	return nil
}

// DeviceJSON returns the description of the card that cuDNN is given.
func (t *Target) DeviceJSON() string { return t.source.Device }
