package model_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	os.Setenv("CONVCLIFF_CACHE", testenv.Cache()) //nolint:errcheck // The name is valid.
	os.Setenv("PYTHONDONTWRITEBYTECODE", "1")     //nolint:errcheck // So is this one.
	os.Exit(m.Run())
}

// releases are the oldest PyTorch that can trace, the one with the most packages beside it, and the newest, a CUDA build.
var releases = []string{"1.13", "2.10", "2.16"}

// oldestAndNewest is enough for what the tests of libraries do again in the release between them.
var oldestAndNewest = []string{releases[0], releases[len(releases)-1]}

// bare counts tensors' own bytes: no rounding, and no workspace.
var bare = engine.Spec{Torch: "none", CuDNN: "none"}

// planned is a GPU with the real cuDNN that PyTorch 2.10 ships.
func planned(t testing.TB, device string) engine.Spec {
	return engine.Spec{Device: device, CuDNN: testenv.CuDNN(t, "9.10.2")}
}

// A fixture is a tracer, with what its Python printed.
type fixture struct {
	model.Runner
	t   testing.TB
	log bytes.Buffer
}

// open loads a model such as "net.py:Net", or a script's command line.
func open(t testing.TB, release string, target engine.Spec, subject string) *fixture {
	t.Helper()
	var s trace.Subject
	var err error
	if strings.Contains(subject, ":") {
		s.Model, err = trace.ParseName(subject)
	} else {
		s, err = trace.ParseScript(strings.Fields(subject))
	}
	if err != nil {
		t.Fatal(err)
	}
	return openSubject(t, release, target, s)
}

func openSubject(t testing.TB, release string, target engine.Spec, s trace.Subject) *fixture {
	t.Helper()
	var err error
	f := &fixture{t: t}
	b := engine.New(engine.Options{Python: testenv.Python(t, release), Log: &f.log, Jobs: 1})
	t.Cleanup(b.Close)
	if f.Runner, err = model.Open(t.Context(), b, target, s, ""); err != nil {
		t.Fatalf("%v\n%s", err, &f.log)
	}
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) run(r trace.Request) *model.Run {
	f.t.Helper()
	run, err := f.Run(f.t.Context(), r)
	if err != nil {
		f.t.Fatalf("%v\n%s", err, f.output())
	}
	return run
}

// output ends the tracer, and returns all that it printed.
func (f *fixture) output() string {
	f.Close()
	return f.log.String()
}

func inputs(t testing.TB, shapes ...string) (list []trace.Tensor) {
	t.Helper()
	for _, shape := range shapes {
		tensor, err := trace.ParseTensor(shape)
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, tensor)
	}
	return list
}

func firstConvolution(r *model.Run) *report.Layer {
	return r.Layers[slices.IndexFunc(r.Layers, func(l *report.Layer) bool { return l.Convolution != nil })]
}

// lineOf returns "path:N" for the first line of a file that holds the text.
func lineOf(t testing.TB, path, text string) string {
	t.Helper()
	source, err := os.ReadFile(path)
	before, _, found := strings.Cut(string(source), text)
	if err != nil || !found {
		t.Fatalf("%s lacks %q: %v", path, text, err)
	}
	return fmt.Sprintf("%s:%d", path, strings.Count(before, "\n")+1)
}

// rows returns the words after the first of each line that starts with it.
func rows(output, first string) (list [][]string) {
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) > 0 && words[0] == first {
			list = append(list, words[1:])
		}
	}
	return list
}

func fits(r report.Remedy) bool { return r.Fits != nil && *r.Fits }
