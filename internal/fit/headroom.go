package fit

import (
	"context"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// LeaveFree takes some headroom off a target's memory, and returns its bytes.
func LeaveFree(ctx context.Context, e *engine.Engine, target *engine.Spec, headroom string) (int64, error) {
	opened, err := e.Open(ctx, *target)
	if err != nil {
		return 0, err
	}
	bytes, err := Headroom(headroom, opened.CapacityBytes)
	target.Memory = opened.CapacityBytes - bytes
	return bytes, err
}

// Headroom returns the bytes to leave free of a capacity, for text such as "10%" or "2GiB". "" is none.
func Headroom(text string, capacity int64) (int64, error) {
	var bytes int64
	if number, isShare := strings.CutSuffix(strings.TrimSpace(text), "%"); isShare {
		share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err != nil || !(share >= 0 && share < 100) {
			return 0, usererr.Errorf("--headroom: %q is not a share from 0%% to under 100%%", phrase.Clip(text))
		}
		bytes = int64(float64(capacity) * share / 100)
	} else if text != "" {
		var err error
		if bytes, err = units.ParseBytes(text); err != nil {
			return 0, usererr.Errorf("--headroom: %w, or like 10%%", err)
		}
		if _, err := strconv.ParseFloat(number, 64); err == nil && bytes < units.MiB && strings.Trim(number, "0.") != "" {
			return 0, usererr.Errorf("--headroom: %s has no unit; write it like 10%% or 2GiB", text)
		}
	}
	if capacity-bytes < units.MiB {
		return 0, usererr.Errorf("--headroom: %s leaves nothing of %s", text, units.Bytes(capacity))
	}
	return bytes, nil
}
