package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/planner"
	"github.com/convcliff/convcliff/internal/targets"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// A Setup is what a Target comes to on this machine.
type Setup struct {
	Target results.Target // as records will hold it
	Env    results.Env
	// Warnings are those that a case gets if it reaches cuDNN.
	Warnings []string
	// Library is the path of the cuDNN that answers, or "" if none does.
	Library string
	// DeviceVer is the compute capability as cuDNN spells it: 860 for 8.6.
	DeviceVer int
	// SMs is the number of multiprocessors.
	SMs int
	// DeviceJSON is the description of the device that cuDNN is given.
	DeviceJSON string
	// ContextBytes is the part of the capacity that the CUDA context is taken to need.
	ContextBytes int64
}

// A station is a resolved target.
type station struct {
	Setup
	rules torch.Env
	// general is the part of Warnings that holds for cases that do not reach cuDNN too.
	general []string
	live    *live // nil unless the target is measured
}

// Resolve settles a target's defaults, and checks that its cuDNN loads and plans.
// Each target is resolved once.
func (b *Bench) Resolve(ctx context.Context, t Target) (Setup, error) {
	s, err := b.station(ctx, t)
	if err != nil {
		return Setup{}, err
	}
	return s.Setup, nil
}

func (b *Bench) station(ctx context.Context, t Target) (*station, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := b.stations[t]; s != nil {
		return s, nil
	}
	python := cmp.Or(t.Python, b.options.Python)
	if b.resolvers[python] == nil {
		b.resolvers[python] = targets.NewResolver(python, b.options.Install, b.options.Log)
	}
	resolve := b.plannedStation
	if b.measures(t) {
		resolve = b.measuredStation
	}
	s, err := resolve(ctx, b.resolvers[python], t)
	if err != nil {
		return nil, err
	}
	s.Warnings = slices.Clip(s.Warnings) // Records share it, and append to it.
	b.stations[t] = s
	return s, nil
}

func (b *Bench) plannedStation(ctx context.Context, resolver *targets.Resolver, t Target) (*station, error) {
	switch {
	case strings.EqualFold(t.Device, targets.CPU):
		return nil, badKey("device", "only a sweep runs cases on the CPU; to plan, name a GPU such as %s", devices.Default)
	case t.Runner != "":
		return nil, badKey("runner", "it runs cases on a real device, such as --device cuda:0; a profile is only planned for")
	case t.API == apiLegacy:
		return nil, badKey("api", "the legacy API answers only on a real GPU, such as --device cuda:0")
	}
	resolved, err := resolver.Resolve(ctx, t.Device, t.Torch, t.CuDNN)
	if err != nil {
		return nil, err
	}
	s, err := newStation(t, resolved)
	if err == nil && s.Library != "" {
		err = b.load(ctx, s, resolved)
	}
	return s, err
}

func badKey(key, format string, args ...any) error {
	return &targets.Error{Key: key, Err: input.Errorf(format, args...)}
}

func newStation(t Target, r targets.Resolved) (*station, error) {
	capacity := cmp.Or(t.Memory, r.Profile.TotalBytes)
	if capacity < 0 {
		return nil, input.Errorf("memory: %d is negative", capacity)
	}
	s := &station{
		Setup: Setup{
			Target:   results.Target{Device: r.Profile.Name, Torch: r.Release.Version, CuDNN: r.CuDNN, CapacityBytes: capacity},
			Env:      results.Env{Convcliff: version.Number},
			Warnings: slices.Concat(r.Warnings, r.CuDNNWarnings),
			Library:  r.Library.Path, DeviceVer: r.Profile.DeviceVer, SMs: r.Profile.SMs, DeviceJSON: string(r.Profile.CuDNNJSON()),
			ContextBytes: r.Profile.ContextBytes,
		},
		general: slices.Clip(r.Warnings),
	}
	if t.WorkspaceLimit != "" {
		limit, err := units.ParseBytes(t.WorkspaceLimit)
		if err != nil {
			return nil, input.Errorf("workspace_limit: %w", err)
		}
		s.Target.WorkspaceLimit = json.Number(strconv.FormatInt(limit, 10))
	}
	var err error
	s.rules, err = targets.Rules(s.Target, s.DeviceVer, s.SMs, s.ContextBytes)
	return s, err
}

// load has a worker load the station's cuDNN, and takes the library's own word for its version.
func (b *Bench) load(ctx context.Context, s *station, r targets.Resolved) error {
	about, err := b.pool.Check(ctx, s.source())
	if err != nil {
		return err
	}
	if err := r.Profile.Plannable(about.Version); err != nil {
		return &targets.Error{Key: "cudnn", Err: err}
	}
	if !about.NVRTC {
		s.Warnings = append(s.Warnings, "NVRTC is not beside this cuDNN, so its runtime-compiled engines are left out of the ranking")
	}
	return s.loaded(about.Version, r.Library.Version)
}

// loaded notes the version that the library gave, where its files said expected.
func (s *station) loaded(version, expected string) error {
	if !strings.HasPrefix(version+".", expected+".") {
		return fmt.Errorf("%s says that it is cuDNN %s, but its files say %s; install it again", s.Library, version, expected)
	}
	s.Env.CuDNNLoaded = results.Text(version)
	if s.Target.CuDNN == expected {
		s.Target.CuDNN, s.rules.CuDNN = version, version
	}
	return nil
}

func (s *station) source() planner.Source {
	return planner.Source{Library: s.Library, Device: s.DeviceJSON}
}

// blank returns the record of a case before anything is asked: complete if the case is invalid.
func (s *station) blank(c conv.Case) results.Record {
	r := results.Record{
		Format: results.Format, Case: c.Normalize(), Target: s.Target, Env: s.Env,
		Evidence: results.Derived, Status: results.OK, Warnings: s.general,
	}
	r.Env.CuDNNLoaded = "" // until cuDNN answers
	if err := r.Case.Validate(); err != nil {
		r.Status, r.Reason = results.Invalid, err.Error()
	}
	return r
}
