package sweeps

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A Sweep is a checked spec whose targets are resolved.
type Sweep struct {
	// ID is the same for the same cases, targets and options, however they were spelled.
	ID string
	// Total is the number of cases.
	Total int
	// Warnings are those of [Spec.Check], and what was assumed of a log's target.
	Warnings []string

	spec   Spec
	engine *engine.Engine
	// asked gives, for each target that records hold, the one that was asked for.
	asked map[results.Target]engine.Spec
	// names is in the order of the cases. They are no part of the ID, so a sweep whose layers were renamed resumes.
	names []namedRange
	// lacksLoggedCuDNN is true if another cuDNN answers because the one that wrote the spec's log cannot.
	lacksLoggedCuDNN bool
	// isOfTrace is true if the target is the one on which the spec's trace was measured.
	isOfTrace bool
}

// Prepare checks a spec and resolves all its targets, so that nothing that can
// be known at the start fails halfway. Later changes to the spec do not reach the sweep.
func Prepare(ctx context.Context, e *engine.Engine, spec *Spec) (*Sweep, error) {
	total, warnings, err := spec.Check()
	if err != nil {
		return nil, err
	}
	s := &Sweep{Total: total, Warnings: warnings, spec: *spec, engine: e, asked: map[results.Target]engine.Spec{}}
	s.replaceUnusableCuDNN(ctx)
	s.settleTrace(ctx)
	id := sha256.New()
	fmt.Fprintln(id, e.Options().AllPlans)
	if s.isOfTrace {
		s.spec.log.hashTimes(id)
	}
	resolved := map[engine.Spec]string{}
	first := 0
	for blk := range s.spec.blocks {
		if blk.name != "" {
			s.names = append(s.names, namedRange{first, first + blk.count, blk.name})
		}
		first += blk.count
		blk.hashCases(id)
		job, perTarget := blk.jobs(), blk.cases.count()
		for i := 0; i < blk.count; i += perTarget {
			target := job(i).Spec
			if resolved[target] == "" {
				if len(resolved) >= maxTargets {
					return nil, usererr.Errorf("the sweep has more targets than the limit of %d", maxTargets)
				}
				setup, err := e.Open(ctx, target)
				if err != nil {
					return nil, blk.locate(err)
				}
				s.asked[usualTarget(setup)], resolved[target] = target,
					identify(setup, targets.IsCUDA(target.Device) || setup.Runner != "")
			}
			_, _ = io.WriteString(id, resolved[target]) // A hash takes all.
		}
	}
	s.ID = fmt.Sprintf("%.6x", id.Sum(nil))
	return s, nil
}

// identify spells all of a target that can change an answer. Files keep the IDs
// made from it, so its text must stay the same for the same target.
func identify(s *engine.Target, isLive bool) string {
	t := usualTarget(s)
	text := fmt.Sprintln(t.Device, t.Torch, t.CuDNN, t.CapacityBytes, t.Runner, t.API,
		t.WorkspaceLimit, s.Env.CuDNNLoaded, s.Profile.DeviceVer)
	if t.Allocator != "" {
		text += fmt.Sprintln("allocator", t.Allocator)
	}
	if s.Env.Variables != "" {
		text += fmt.Sprintln("variables", s.Env.Variables)
	}
	if s.Env.Planning > 0 {
		text += fmt.Sprintln("planning", s.Env.Planning)
	}
	if s.Restorer.Path != "" {
		text += fmt.Sprintln("restorer", s.Restorer.Version)
	}
	if !isLive {
		text += profileEdits(s)
	}
	return text
}

func usualTarget(s *engine.Target) results.Target {
	return (&results.Record{Target: s.Target, Env: s.Env}).UsualTarget()
}

// hashCases writes the block's first case, and the values of each key that varies.
func (b *block) hashCases(h hash.Hash) {
	var text strings.Builder
	for _, pair := range b.jobs()(0).Case.Settings() {
		text.WriteString(pair[0] + "=" + pair[1] + " ")
	}
	for _, one := range b.cases {
		if len(one.values) > 1 {
			text.WriteString(one.key + ":" + strings.Join(one.values, ",") + " ")
		}
	}
	_, _ = io.WriteString(h, text.String()) // A hash takes all.
}

// locate names the flag, or the file and line, that a target's error is from.
func (b *block) locate(err error) error {
	if bad, ok := errors.AsType[*targets.Error](err); ok {
		if one := b.target.find(bad.Key); one != nil {
			return fmt.Errorf("%s: %w", one.origin(), bad.Err)
		}
	}
	return err
}

// profileEdits spells what a profile says that changes answers, or is "" if the built-in profile of
// its name says the same. It leaves out what differs between machines with one model of card.
func profileEdits(s *engine.Target) string {
	spell := func(description []byte, contextBytes int64) string {
		var keys map[string]any
		_ = json.Unmarshal(description, &keys) // A resolved profile's description is valid.
		for _, key := range []string{"totalGlobalMem", "driverVer", "pciDeviceId", "cudaDeviceId", "deviceName"} {
			delete(keys, key)
		}
		return fmt.Sprintln(keys, contextBytes)
	}
	own := spell(s.Profile.CuDNNJSON(), s.Profile.ContextBytes)
	if known, is := devices.BuiltIn(s.Device); is && spell(known.CuDNNJSON(), known.ContextBytes) == own {
		return ""
	}
	return own
}
