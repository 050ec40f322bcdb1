// Package intake decides which case and which target a user means, for every command that takes them as text.
//
// The command line fills in a [Given]. [Resolve] then works in three steps:
//
//  1. It reads the argument, which is a results file, a program's log, or pasted text with layers and errors.
//  2. It completes the target. A flag wins over the text, and the text over the default.
//  3. If an error names a request for memory, that chooses among the layers and PyTorch's releases.
//
// What was assumed or left out on the way goes with the [Request], as warnings and doubts.
package intake

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// Given is what the command line says. Pass it by pointer, since it keeps standard input once that is read.
type Given struct {
	Keys Keys
	// Source names the layer, and Error an error. Each is a file's name, "-" for standard input, or the text itself.
	// Source is "" and Error is nil if not given.
	Source string
	Error  *string
	// Inputs and Where are the values of --input and --where.
	Inputs, Where []string
	// Held is what the rest of the program holds beside the case's own buffers, in bytes, or 0.
	Held int64
	// Varied is a key whose value the command will choose, and that therefore need not be given.
	Varied string
	Stdin  io.Reader

	stdinText *string
}

// A Request is one case on one target.
type Request struct {
	Case   conv.Case // normalised and valid
	Target engine.Spec
	// Flagged is the part of Target that flags give, and Stated is what the text says of it.
	Flagged engine.Spec
	Stated  Stated
	// Record is the case's record from a file, or nil.
	Record *results.Record
	// Program is the log of a program that the case comes from, or nil.
	Program *logs.Log
	// Subclass is the name of the layer's class, unless that is one of torch.nn's own.
	Subclass string
	Held     int64 // as in Given

	// Log has the pasted errors, or is nil. LogName is what a suggested command should give --oom for it.
	Log     *errlog.Log
	LogName string
	// OOM is the first of the log's messages whose request the case makes, or else its first, or zero.
	OOM errlog.OOM
	// Releases is the target under each PyTorch, if there is both a case and a log.
	Releases Releases
	// ReleaseIsAssumed is set if the target's PyTorch was chosen because it makes the request.
	ReleaseIsAssumed bool
	// IsOtherRelease is set if the user's log or trace cannot be from the PyTorch that is named.
	IsOtherRelease bool
	// Inferred says in sentences how the request chose the layer or its input, or is "".
	Inferred string

	// Notes has the warnings, and the doubts that say why the case or the target may not be the text's own.
	Notes warning.List
}

func (r *Request) warn(format string, args ...any) { r.Notes.Add(warning.Other, format, args...) }

func (r *Request) doubt(format string, args ...any) { r.Notes.AddDoubt(format, args...) }

// WithoutError returns the request for a command that does not discuss the error. What that decided becomes warnings.
func (r Request) WithoutError() Request {
	if r.Inferred != "" {
		r.warn("%s", r.Inferred)
	}
	if r.ReleaseIsAssumed {
		r.warn("PyTorch %s is assumed, since it makes the error's request; --torch names yours", r.Target.Torch)
	}
	r.Log = nil
	return r
}

// An OnlyError is the error of [Resolve] when the user gave an error that is known, and no one layer.
// The request that comes with it has the log, and the target as the flags and the text name it.
type OnlyError struct{ why error }

func (e *OnlyError) Error() string { return e.why.Error() }

// Unwrap returns why there is no case.
func (e *OnlyError) Unwrap() error { return e.why }

// Resolve returns the request, whose target it has opened. With an error, the request still has the warnings so far.
func Resolve(ctx context.Context, e *engine.Engine, g *Given) (Request, error) {
	d, err := input.Await(ctx, func() (d draft, err error) {
		d.Given = g
		err = d.read()
		return d, err
	})
	if err == nil && (d.noCase == nil || len(d.candidates) > 0) {
		err = d.resolve(ctx, e)
	}
	if err == nil && d.noCase != nil {
		err = d.withoutCase()
	}
	return d.Request, err
}

// Read is the first step of [Resolve] alone, for a command that will complete the target under several releases.
func Read(g *Given) (Request, error) {
	d := draft{Given: g}
	err := d.read()
	return d.Request, cmp.Or(err, d.noCase)
}

// ResolveTarget returns a request with no case, for a whole model. Its log, if it has one, names a request
// or a limit.
func ResolveTarget(ctx context.Context, e *engine.Engine, g *Given) (Request, error) {
	d, err := input.Await(ctx, func() (d draft, err error) {
		d.Given = g
		_, err = d.readError()
		return d, err
	})
	if err == nil && d.Error != nil && (d.Log == nil || len(d.Log.OOMs) == 0 && !d.Log.Has(errlog.Limit)) {
		err = usererr.Errorf("--oom: the error names no request for memory and no limit on size; " +
			"`convcliff explain --oom` says what it means")
	}
	if err == nil {
		d.Target, err = g.Keys.Target(engine.Spec{})
	}
	if err == nil {
		d.Notes = d.errorNotes
		err = d.CompleteTarget(ctx, e)
	}
	if err == nil {
		err = d.settleRelease(ctx, e)
	}
	return d.Request, err
}

func (d *draft) resolve(ctx context.Context, e *engine.Engine) error {
	complete := d.CompleteTarget
	if d.Record != nil {
		complete = d.Open // A record's target lacks nothing, but its cuDNN may be missing here.
	}
	if err := complete(ctx, e); err != nil {
		return err
	}
	if d.Log != nil {
		if err := d.matchError(ctx, e); err != nil || d.noCase != nil {
			return err
		}
	}
	if err := d.settleRelease(ctx, e); err != nil {
		return err
	}
	return d.Open(ctx, e)
}

// withoutCase returns an [OnlyError] if there is an error and the user has not tried to name a layer.
func (d *draft) withoutCase() error {
	namesLayer := len(d.Inputs) > 0 || d.hasOwnLayerText
	if d.Log == nil || namesLayer && len(d.candidates) == 0 {
		return d.noCase
	}
	if device := d.Flagged.Device; device != "" && !targets.IsCUDA(device) {
		if _, err := devices.Load(device); err != nil {
			return &targets.Error{Key: "device", Err: err}
		}
	}
	// A search has completed the target for this machine, and warned. The error is about the user's.
	warned := d.Notes
	d.Target = d.Flagged
	d.takeStated()
	if len(d.candidates) > 0 {
		d.Notes, d.Releases = warned, nil
	}
	if !errors.Is(d.noCase, errNoLayerNamed) {
		d.warn("no layer is explained: %s", strings.ReplaceAll(d.noCase.Error(), "\n ", ""))
	}
	for _, key := range slices.Concat(conv.Keys(), []string{"held", "workspace_limit", "allocator"}) {
		if isGiven := d.Keys.Has(key) || key == "held" && d.Request.Held > 0; isGiven && len(d.candidates) == 0 {
			d.warn("%s is ignored, since there is no layer", cmdline.Flag(key))
		}
	}
	return &OnlyError{d.noCase}
}
