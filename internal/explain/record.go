package explain

import (
	"context"
	"errors"
	"fmt"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/internal/cmdline"
	"github.com/convcliff/convcliff/internal/cudnnlib"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/targets"
	"github.com/convcliff/convcliff/results"
)

// OfRecord returns the question about a record from a file.
func OfRecord(r *results.Record) (Question, error) {
	if err := r.Case.Validate(); err != nil {
		return Question{}, input.Errorf("the record's case is no convolution: %w", err)
	}
	// A file may be anyone's, and a path in it would name a library to load.
	if v := r.Target.CuDNN; v != targets.None && v != targets.Off && !cudnnlib.IsVersion(v) {
		return Question{}, input.Errorf("the record's cudnn, %q, is no version", input.Clip(v))
	}
	q := Question{Case: r.Case, Record: r}
	for _, pair := range cmdline.TargetSettings(r.Target) {
		if err := q.Target.Set(pair[0], pair[1]); err != nil {
			return Question{}, input.Errorf("the record's %s: %w", pair[0], err)
		}
	}
	return q, nil
}

// Settle resolves the question's target, which installs what a bench may install. Where a
// record's cuDNN cannot plan here, it lets another stand in, and returns a warning.
func (q *Question) Settle(ctx context.Context, b *bench.Bench) (warning string, err error) {
	_, err = b.Resolve(ctx, q.Target)
	bad, ok := errors.AsType[*targets.Error](err)
	switch {
	case !ok || q.Record == nil || bad.Key == "torch":
		return "", err
	case bad.Key == "cudnn":
		q.Target.CuDNN = ""
		_, err = b.Resolve(ctx, q.Target)
		return fmt.Sprintf("the record is shown as it is, but all else is planned by another cuDNN: %v", bad.Err), err
	}
	return "", input.Errorf("cannot plan for the record's GPU, so give its profile's file with --device: %w", bad.Err)
}

// IsOfRecord reports whether the case and the target are still those of the question's
// record. The device may have become the file of a profile of that name.
func (q *Question) IsOfRecord() bool {
	own, err := OfRecord(q.Record)
	if profile, loadErr := devices.Load(q.Target.Device); loadErr == nil && profile.Name == own.Target.Device {
		own.Target.Device = q.Target.Device
	}
	return err == nil && own.Target == q.Target && own.Case.Equal(q.Case)
}
