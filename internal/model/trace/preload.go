package trace

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// errPythonEnded is wrapped by the error of a process that ended without its last event.
var errPythonEnded = errors.New("the traced code ended Python")

// continued returns a trace that goes on from what loading the subject did.
func (s *Session) continued(request Request) *Trace {
	t := &Trace{Subject: s.prelude.Subject, Request: request,
		Events: slices.Clone(s.prelude.Events), Places: maps.Clone(s.prelude.Places), Effects: s.prelude.Effects}
	if s.last != nil { // Events are large, and growing their list would take longer than reading them.
		t.Events = slices.Grow(t.Events, len(s.last.Events)*5/4)
	}
	if request.Script != nil {
		t.Subject.Script = request.Script
	}
	return t
}

// temporaryFiles lists what is in the code's TMPDIR.
func (s *Session) temporaryFiles() []os.DirEntry {
	entries, _ := os.ReadDir(filepath.Join(s.Folder(), "tmp")) // The code may have removed it.
	return entries
}

// resetFiles has the next run start from the real files, unless the model wrote some as it loaded: it may need those.
func (s *Session) resetFiles() error {
	if s.isBranched {
		return nil
	}
	for _, entry := range s.temporaryFiles() {
		if !slices.ContainsFunc(s.preludeFiles, func(kept os.DirEntry) bool { return kept.Name() == entry.Name() }) {
			_ = os.RemoveAll(filepath.Join(s.Folder(), "tmp", entry.Name())) // One that is locked is left until Close.
		}
	}
	if len(s.prelude.Effects.Changed) > 0 {
		return nil
	}
	return s.process.Sandbox.Reset()
}

// preload has a new process import the packages with which the script starts; see runner/preload.py. Later runs are
// forked from it, unless the imports did something that each run must do for itself. Then it is dropped.
func (s *Session) preload(ctx context.Context, request Request, ledgerOf func(*Trace) Ledger) error {
	s.mayPreload = false
	if err := s.resetFiles(); err != nil {
		return err
	}
	s.process.Send(map[string]any{"preload": true, "quiet": request.Quiet, "script": request.Script})
	t := s.continued(Request{})
	if err := s.record(ctx, t, ledgerOf, ended); errors.Is(err, errPythonEnded) {
		return nil
	} else if err != nil {
		return err
	}
	isClean := len(t.Effects.Changed)+len(t.Effects.Refused) == 0 && !HasOperator(t.Events)
	s.process.Send(isClean)
	if isClean {
		s.prelude, s.preludeFiles = *t, s.temporaryFiles()
		return nil
	}
	_, err := s.receive(ctx) // The process has exited.
	return err
}
