package explain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// OfRecord returns the question about a record from a file.
func OfRecord(r *results.Record) (Question, error) {
	if err := r.Case.Validate(); err != nil {
		return Question{}, usererr.Errorf("the record's case is no convolution: %w", err)
	}
	// A file may be anyone's, and a path in it would name a library to load.
	if v := r.Target.CuDNN; v != targets.None && v != targets.Off && !cudnnlib.IsVersion(v) {
		return Question{}, usererr.Errorf("the record's cudnn, %q, is no version", phrase.Clip(v))
	}
	q := Question{Case: r.Case, Record: r}
	for _, pair := range cmdline.TargetSettings(r.Target) {
		if err := q.Target.Set(pair[0], pair[1]); err != nil {
			return Question{}, usererr.Errorf("the record's %s: %w", pair[0], err)
		}
	}
	return q, nil
}

// OfOnlyRecord returns the question about a table's record, of which there must be one.
func OfOnlyRecord(t *results.Table) (Question, error) {
	last, err := t.Record(t.Len() - 1)
	if err != nil {
		return Question{}, err
	}
	if t.Len() == 1 {
		return OfRecord(last)
	}
	var example []string
	for _, axis := range t.Axes() {
		example = append(example, "--where "+axis.Key+"="+phrase.Printable(axis.Value(last)))
	}
	return Question{}, usererr.Errorf("there are %d records; choose one, as with %s", t.Len(), strings.Join(example, " "))
}

// Settle completes the questions' targets from what their text states. It installs what those
// need, if the engine may, and stops it from installing for the many others that an answer tries.
// Where a record's cuDNN cannot plan here, another stands in, with a warning.
func Settle(ctx context.Context, e *engine.Engine, questions ...*Question) (warnings []string, err error) {
	defer e.StopInstalling()
	for _, q := range questions {
		if q.Record == nil {
			completed, leftOut, err := q.Stated.Complete(ctx, e, q.Target)
			if err != nil {
				return nil, err
			}
			q.doubts = q.Stated.Doubts(q.Target, completed)
			q.Target = completed
			warnings = append(warnings, leftOut...)
		}
		if !e.Options().Install && q.Record == nil {
			continue // An out-of-memory message may yet choose its target.
		}
		warning, err := q.settle(ctx, e)
		if err != nil {
			return nil, err
		}
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings, nil
}

func (q *Question) settle(ctx context.Context, b *engine.Engine) (warning string, err error) {
	_, err = b.Open(ctx, q.Target)
	bad, ok := errors.AsType[*targets.Error](err)
	switch {
	case !ok || q.Record == nil || bad.Key == "torch":
		return "", err
	case bad.Key == "cudnn":
		q.Target.CuDNN = ""
		_, err = b.Open(ctx, q.Target)
		return fmt.Sprintf("the record is shown as it is, but all else is planned by another cuDNN: %v", bad.Err), err
	}
	return "", usererr.Errorf("cannot plan for the record's GPU, so give its profile's file with --device: %w", bad.Err)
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
