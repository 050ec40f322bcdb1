package trace

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/sandbox"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// How the sandbox's refusals read in an exception.
var (
	refusedWrite = regexp.MustCompile(`(?i)read-only file system|value too large for|invalid cross-device link|` +
		`unable to open database file|readonly database|file .* cannot be opened`)
	refusedSend = regexp.MustCompile(`(?i)connection refused|network is unreachable|name resolution|` +
		`name or service not known|connect call failed`)
)

// explainUnprotected returns the error for a system on which the code cannot be confined, or else err itself.
func explainUnprotected(err error) error {
	lacks, isUnprotected := errors.AsType[*sandbox.Unprotected](err)
	if !isUnprotected {
		return err
	}
	var flags []string
	if lacks.Files {
		flags = append(flags, "--allow-writes")
	}
	if lacks.Network {
		flags = append(flags, "--allow-network")
	}
	return usererr.Errorf("%w, and what it would save or send is made of placeholders.\n"+
		"That takes Linux with user namespaces, or Linux 5.5 or later with seccomp. "+
		"If the code can do no harm, run it all the same with %s", lacks, strings.Join(flags, " "))
}

// useMirror has Python send its own writes to a mirror from the next run on; see runner/files.py.
func (s *Session) useMirror() error {
	s.hasMirror = true
	return os.WriteFile(filepath.Join(s.Folder(), "use-mirror"), nil, 0o600)
}

// metRefusedWrite is whether a run seems to have ended on a write that the sandbox has no copy for.
func metRefusedWrite(t *Trace, err error) bool {
	return err != nil && refusedWrite.MatchString(err.Error()) ||
		slices.ContainsFunc(t.OfType(Warning), func(e *Event) bool { return refusedWrite.MatchString(e.Text) })
}

// addEffects adds to a trace what its code has tried to do outside the sandbox.
func (s *Session) addEffects(t *Trace) {
	effects := s.process.Sandbox.Effects()
	for _, e := range t.OfType(File) {
		effects.Changed = append(effects.Changed, e.Name)
	}
	effects.Changed = slices.DeleteFunc(effects.Changed, func(path string) bool { return s.kept[path] })
	t.Effects = sandbox.Effects{
		Changed:  merge(t.Effects.Changed, fileNames(effects.Changed)),
		Refused:  merge(t.Effects.Refused, fileNames(effects.Refused)),
		HeldBack: merge(t.Effects.HeldBack, effects.HeldBack),
	}
	// A script that fails after its steps still gets a report, with the exception in a warning.
	for _, e := range t.OfType(Warning) {
		if refusedWrite.MatchString(e.Text) || refusedSend.MatchString(e.Text) {
			e.Text = strings.Join(append([]string{e.Text + "."}, t.sandboxHints(e.Text)...), " ")
		}
	}
}

// merge returns a new list of the items of two, made printable and without repeats.
func merge(first, second []string) []string {
	return each.WithNew([]string(nil), each.Map(slices.Concat(first, second), phrase.Printable)...)
}

// housekeeping matches the files that libraries keep for themselves, which are no news.
var housekeeping = regexp.MustCompile(`(^|/)\.[^/]+$|/\.(cache|config|local|nv|no_exist)/|__pycache__/|` +
	`\.lock$|/CACHEDIR\.TAG$|-journal$`)

// fileNames spells files for a report that may be shared: from the working folder, or else by their last part.
func fileNames(paths []string) (names []string) {
	working, _ := os.Getwd()
	working, _ = filepath.EvalSymlinks(working)
	for _, path := range paths {
		name := strings.TrimPrefix(path, working+"/")
		if housekeeping.MatchString(name) {
			continue
		}
		if filepath.IsAbs(name) {
			name = "…/" + filepath.Base(name)
		}
		names = append(names, name)
	}
	return names
}

// sandboxHints returns advice on an error that the sandbox may have caused.
func (t *Trace) sandboxHints(exception string) (hints []string) {
	allowed, effects := t.Subject.Sandbox, t.Effects
	onWrite, onSend := refusedWrite.MatchString(exception), refusedSend.MatchString(exception)
	if !allowed.AllowWrites && (onWrite || !onSend && len(effects.Refused) > 0) {
		what := "a write"
		if len(effects.Refused) > 0 {
			what = "to let it write " + phrase.List(effects.Refused, 3)
		}
		hints = append(hints, "convcliff refused "+what+": the code may change no real file, and this system cannot "+
			"give it a copy there. Have it write under $TMPDIR, or let it write real files with --allow-writes.")
	}
	if !allowed.AllowNetwork && (onSend || !onWrite && len(effects.HeldBack) > 0) {
		what := "a connection"
		if len(effects.HeldBack) > 0 {
			what = phrase.List(effects.HeldBack, 3)
		}
		hints = append(hints, "convcliff held back "+what+", since the code may only download. If it cannot go on "+
			"without that, turn its logger off, or let it send its placeholders with --allow-network.")
	}
	return hints
}
