package intake

import (
	"context"
	"errors"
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

// OfRecord returns the request for a record from a file.
func OfRecord(r *results.Record) (Request, error) {
	if err := r.Case.Validate(); err != nil {
		return Request{}, usererr.Errorf("the record's case is no convolution: %w", err)
	}
	// A file may be anyone's, and a path in it would name a library to load.
	if v := r.Target.CuDNN; v != targets.None && v != targets.Off && !cudnnlib.IsVersion(v) {
		return Request{}, usererr.Errorf("the record's cudnn, %q, is no version", phrase.Clip(v))
	}
	q := Request{Case: r.Case, Record: r}
	for _, pair := range cmdline.TargetSettings(r.Target) {
		if err := q.Target.Set(pair[0], pair[1]); err != nil {
			return Request{}, usererr.Errorf("the record's %s: %w", pair[0], err)
		}
	}
	return q, nil
}

// OfOnlyRecord returns the request for a table's record, of which there must be one.
// Flags that change its case or its target have it planned afresh.
func (g *Given) OfOnlyRecord(t *results.Table) (r Request, err error) {
	last, err := t.Record(t.Len() - 1)
	if err != nil {
		return r, err
	}
	if t.Len() > 1 {
		var example []string
		for _, axis := range t.Axes() {
			example = append(example, "--where "+axis.Key+"="+phrase.Printable(axis.Value(last)))
		}
		return r, usererr.Errorf("there are %d records; choose one, as with %s", t.Len(), strings.Join(example, " "))
	}
	if r, err = OfRecord(last); err != nil {
		return r, err
	}
	if r.Case, err = g.caseFrom(r.Case); err != nil {
		return r, err
	}
	r.Target, err = g.Keys.Target(r.Target)
	if !r.IsOfRecord() {
		r.Record = nil
	}
	return r, err
}

// Open checks that the target can plan here, and installs its cuDNN if the engine may.
// Where a record's cuDNN cannot plan, it takes a substitute, with a warning.
func (r *Request) Open(ctx context.Context, e *engine.Engine) error {
	_, err := e.Open(ctx, r.Target)
	bad, ok := errors.AsType[*targets.Error](err)
	switch {
	case !ok || r.Record == nil || bad.Key == "torch":
		return err
	case bad.Key == "cudnn":
		r.warn("the record is shown as it is, but all else is planned by another cuDNN: %v", bad.Err)
		r.Target.CuDNN = ""
		_, err = e.Open(ctx, r.Target)
		return err
	}
	return usererr.Errorf("cannot plan for the record's GPU, so give its profile's file with --device: %w", bad.Err)
}

// IsOfRecord reports whether the case and the target are still those of the request's
// record. The device may have become the file of a profile of that name.
func (r *Request) IsOfRecord() bool {
	own, err := OfRecord(r.Record)
	if profile, loadErr := devices.Load(r.Target.Device); loadErr == nil && profile.Name == own.Target.Device {
		own.Target.Device = r.Target.Device
	}
	return err == nil && own.Target == r.Target && own.Case.Equal(r.Case)
}
