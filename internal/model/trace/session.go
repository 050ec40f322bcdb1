package trace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
	pythonsource "github.com/convcliff/convcliff/python"
)

// A Session holds one subject loaded in Python, to be run as often as needed. Run is safe for concurrent use.
type Session struct {
	process *python.Process
	unread  []Event // those that came with the last one
	python  string
	prelude Trace // what loading the subject did; each trace continues it
	// preludeFiles are what that left in TMPDIR.
	preludeFiles []os.DirEntry

	kept      map[string]bool // the downloads that were added to real caches
	hasMirror bool            // see useMirror

	mayPreload bool
	last       *Trace // of the last run, or nil

	// idle holds the session and its branches, each while it has no run. See branch.go.
	idle       chan *Session
	jobs       int
	isBranched bool
}

// A Ledger answers the running code's questions, from its trace so far.
type Ledger interface {
	// GivesChannelsLast reports the layout of a convolution's results.
	GivesChannelsLast(*Convolution) bool
	// Figures returns what torch.cuda's memory functions do.
	Figures() map[string]int64
	// FailLastOperator returns PyTorch's message if the last operator is the first that does not fit,
	// and makes that event one of type Caught. Otherwise it returns "".
	FailLastOperator() string
}

// StartSession starts the Python at a path, in a sandbox for the subject, and sends all that it prints to log.
// environment returns the variables to add for a process that may write in a folder. The caller closes the session.
func StartSession(path string, subject Subject, environment func(folder string) []string,
	log io.Writer) (*Session, error) {
	prepare := func(folder string) ([]string, error) {
		temporary := filepath.Join(folder, "tmp")
		return append(environment(folder),
			"HF_HUB_DISABLE_XET=1", "HF_HUB_ENABLE_HF_TRANSFER=0", // These two download in ways of their own.
			"HF_HUB_DISABLE_TELEMETRY=1", "MLFLOW_DISABLE_TELEMETRY=true", "DO_NOT_TRACK=1",
			"PYTHONDONTWRITEBYTECODE=1", "PYTHONUNBUFFERED=1",
			"WANDB_MODE=disabled", // Its few steps are no experiment to log.
			"MPLBACKEND=Agg", "MPLCONFIGDIR="+filepath.Join(folder, "matplotlib"), "TMPDIR="+temporary,
		), os.Mkdir(temporary, 0o700)
	}
	process, err := python.Start(path, python.Program{
		Files: pythonsource.Files, Main: "convcliff_worker/run_model.py", Prepare: prepare, Log: log,
		Sandbox: &subject.Sandbox, Arguments: subject.Script,
	})
	if err != nil {
		return nil, explainUnprotected(fmt.Errorf("start Python: %w", err))
	}
	s := &Session{process: process, python: path, kept: map[string]bool{}, idle: make(chan *Session, mostAtOnce)}
	s.idle <- s
	if !process.Sandbox.Copies {
		if err := s.useMirror(); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Close ends Python, and deletes whatever the traced code wrote.
func (s *Session) Close() { s.process.Close() }

// Folder returns the folder in which Python leaves its files.
func (s *Session) Folder() string { return s.process.Folder }

// Settings tell Python of the target. The tracer reads the first three, and a run in real PyTorch the rest.
type Settings struct {
	// Device is what torch.cuda is to say of the GPU.
	Device map[string]any `json:"device"`
	Rules  Rules          `json:"rules"`
	// Jobs is how many cores the tracer may use.
	Jobs int `json:"-"`

	Rehearsal bool `json:"rehearsal"`
	// LimitBytes is what the allocator is held to on a real GPU, or 0.
	LimitBytes int64 `json:"limit_bytes"`
	CuDNNOff   bool  `json:"cudnn_off"`
	Snapshot   bool  `json:"snapshot"`
}

// Rules are the PyTorch release and the cuDNN's number, by which convcliff.guard() and attention are to decide.
type Rules []any

// Load loads the subject. It comes once, before any Run.
func (s *Session) Load(ctx context.Context, subject Subject, settings Settings, ledgerOf func(*Trace) Ledger) error {
	s.prelude = Trace{Subject: subject, Places: map[int]Place{}}
	s.jobs, s.mayPreload = settings.Jobs, subject.Model == nil && settings.Device != nil // Real CUDA cannot fork.
	s.process.Send(struct {
		Subject
		Settings
		Folder string `json:"folder"`
	}{subject, settings, s.Folder()})
	err := s.record(ctx, &s.prelude, ledgerOf, ended)
	s.preludeFiles = s.temporaryFiles()
	return cmp.Or(ctx.Err(), err)
}

// Run runs a request. An exception in the user's code is a *[Fault].
func (s *Session) Run(ctx context.Context, request Request, ledgerOf func(*Trace) Ledger) (*Trace, error) {
	own := <-s.idle
	defer func() { s.idle <- own }()
	if err := cmp.Or(ctx.Err(), own.branch(ctx)); err != nil {
		return nil, err
	}
	return own.run(ctx, request, ledgerOf)
}

func (s *Session) run(ctx context.Context, request Request, ledgerOf func(*Trace) Ledger) (*Trace, error) {
	request = request.withDefaults(s.prelude.Subject)
	private.Command(cmdline.Join(request.Script...))
	if s.mayPreload && (s.last != nil || request.Script != nil) { // The script is run more than once.
		if err := s.preload(ctx, request, ledgerOf); err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	run := func(sent Request) (*Trace, error) {
		t := s.continued(request)
		s.last = t
		if err := s.resetFiles(); err != nil {
			return t, err
		}
		s.process.Send(sent)
		return t, s.record(ctx, t, ledgerOf, exited)
	}
	t, err := run(request)
	if !s.hasMirror && metRefusedWrite(t, err) && s.useMirror() == nil {
		t, err = run(request)
	}
	// Where the code does not recover, what matters is the first failure and the whole need.
	gaveUp := func(p *Trace) bool { return p.gaveUp() || usererr.IsBad(err) && len(p.OfType(Caught)) > 0 }
	if slices.ContainsFunc(t.Processes(), gaveUp) {
		again := request
		again.GrantsAll, again.Quiet = true, true
		t, err = run(again)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	t.putTargetFirst()
	for _, p := range t.Processes() {
		p.carryGrowth()
	}
	return t, nil
}

// record adds Python's events to a run's traces, and answers its questions, up to an event of the last type.
func (s *Session) record(ctx context.Context, first *Trace, ledgerOf func(*Trace) Ledger, last Type) error {
	family := newFamily(first, ledgerOf)
	for {
		e, err := s.receive(ctx)
		if err != nil {
			return err
		}
		t := family.senderOf(&e)
		switch ledger := t.ledger; e.Type {
		case started, forked, named, reaped:
		case site:
			t.Places[e.Site] = *e.Place
		case askLayout:
			answer := Layout{e.Conv, ledger.GivesChannelsLast(e.Conv)}
			t.Layouts = append(t.Layouts, answer)
			s.process.Send(map[string]bool{"channels_last": answer.ChannelsLast})
		case askMemory:
			s.process.Send(ledger.Figures())
		case askFailure:
			t.MayCatch = true
			s.process.Send([]any{ledger.FailLastOperator(), ledger.Figures()["usable"]})
		case askToKeep:
			s.process.Send(s.keepDownloads(e.Files))
		case ended:
			t.Stopped, t.Account = e.Stopped, e.Account
		case exited:
			if t.end == nil {
				return fmt.Errorf("%w (%s); a CUDA extension does that if it reads a tensor, which here has no memory",
					errPythonEnded, e.Text)
			}
		default:
			t.Events = append(t.Events, e)
		}
		if e.Type == last && t.Trace == first {
			s.addEffects(first)
			return family.outcome()
		}
	}
}

// receive returns Python's next event. A line holds a list of them.
func (s *Session) receive(ctx context.Context) (e Event, _ error) {
	for len(s.unread) == 0 {
		line, err := s.process.Receive(ctx, 0)
		if gone, ok := errors.AsType[*python.Ended](err); ok {
			return e, fmt.Errorf("%s ended while it loaded the model (%v)", s.python, gone.State)
		}
		if err == nil {
			s.unread = make([]Event, 0, bytes.Count(line, []byte(`"type":`)))
			err = json.Unmarshal(line, &s.unread, jsontext.AllowInvalidUTF8(true)) // A file's name may be any bytes.
		}
		if err != nil {
			return e, fmt.Errorf("read the trace: %w", err)
		}
	}
	e, s.unread = s.unread[0], s.unread[1:]
	return e, nil
}
