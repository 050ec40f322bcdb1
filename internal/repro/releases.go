package repro

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A releaseRange is a good release and a later, bad one, as the user wrote them.
type releaseRange struct {
	Key       string // "cudnn" or "torch"
	Good, Bad string
}

var rangeSeparator = regexp.MustCompile(`\s*(\.\.|,)\s*`)

// parseRange reads "9.17..9.20" or "9.17,9.20". It returns nil for one release, or for a path.
func parseRange(key, text string) (*releaseRange, error) {
	parts := rangeSeparator.Split(text, -1)
	for _, part := range parts {
		isRelease := key == "torch" || part == "" || part == "latest" || cudnnlib.IsVersion(part)
		if !isRelease {
			return nil, nil
		}
	}
	switch {
	case len(parts) < 2 || text == "..":
		return nil, nil
	case len(parts) > 2 || parts[0] == "" || parts[1] == "":
		return nil, usererr.Errorf("--%s: give one release, or a good one and a bad one as GOOD..BAD", key)
	}
	return &releaseRange{Key: key, Good: parts[0], Bad: parts[1]}, nil
}

// ofReleases asks for the report of a case that got worse between two releases.
func ofReleases(ctx context.Context, options engine.Options, given *intake.Given,
	releases releaseRange) (*Request, error) {
	q, err := input.Await(ctx, func() (intake.Request, error) { return intake.Read(given) })
	if err != nil {
		return nil, err
	}
	e := engine.New(options)
	defer e.Close()
	key := releases.Key
	var records [2]results.Record
	var under intake.Request
	for i, release := range []string{releases.Good, releases.Bad} {
		under = q
		if err := under.Target.Set(key, release); err != nil {
			return nil, usererr.Errorf("--%s: %w", key, err)
		}
		if err := under.CompleteTarget(ctx, e); err != nil {
			return nil, err
		}
		if records[i], err = e.Run(ctx, q.Case, under.Target); err != nil {
			return nil, err
		}
	}
	older, newer := records[0].Get(key), records[1].Get(key)
	if version.Compare(older, newer) >= 0 {
		return nil, usererr.Errorf("--%s: write the older, good release first; %s is not before %s", key, older, newer)
	}
	m, err := results.MatchBy(results.TableOf(records[:]), key)
	if err != nil {
		return nil, err
	}
	c, err := m.Comparison(1)
	if err != nil {
		return nil, err
	}
	if c.Counts.Worse == 0 {
		doubt := ""
		if len(c.Unchecked) > 0 {
			doubt = fmt.Sprintf(", as far as could be told: %s", c.Unchecked[0])
		}
		return nil, usererr.Errorf("the case is no worse with %s than with %s%s", c.Sides[1], older, doubt)
	}
	r, err := OfRegression(m, 1)
	if err != nil {
		return nil, err
	}
	// It may be a profile's file, which records know only by its name.
	device := cmp.Or(q.Target.Device, r.Bad.Target.Device)
	r.Good.Target.Device, r.Bad.Target.Device = device, device
	r.Bad.Program, r.Bad.Notes = q.Program, warning.Of(under.Notes.Texts()...)
	return r, nil
}

// takeRange takes away a flag such as --cudnn 9.17..9.20, and returns it. It returns nil if there is none.
func takeRange(keys intake.Keys) (*releaseRange, error) {
	var found *releaseRange
	for _, key := range []string{"cudnn", "torch"} {
		one, err := parseRange(key, strings.Join(keys[key], ","))
		switch {
		case err != nil:
			return nil, err
		case one != nil && found != nil:
			return nil, usererr.Errorf("--cudnn and --torch are both ranges; give one release of one of them")
		case one != nil:
			found, keys[key] = one, nil
		}
	}
	return found, nil
}
