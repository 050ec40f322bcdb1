package model_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
)

// A scriptRunner runs many scripts in one Python, by writing each to the same file.
type scriptRunner struct {
	*fixture
	path string
}

func openScripts(t *testing.T, open func(trace.Subject) *fixture) scriptRunner {
	path := filepath.Join(t.TempDir(), "script.py")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return scriptRunner{open(trace.Subject{Script: []string{path}}), path}
}

func traceScripts(t *testing.T, release string) scriptRunner {
	target := planned(t, "rtx-4090")
	target.Torch = "2.10"
	return openScripts(t, func(s trace.Subject) *fixture { return openSubject(t, release, target, s) })
}

func (s scriptRunner) runSource(t *testing.T, source string, r trace.Request) *model.Run {
	t.Helper()
	if err := os.WriteFile(s.path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	r.Seconds = 600 // What is sampled must not depend on how busy the machine is.
	run, err := s.Run(t.Context(), r)
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	return run
}

// outcomeOf names what a gate makes of a run.
func outcomeOf(run *model.Run) string {
	switch {
	case run.OOM != nil:
		return "oom"
	case len(run.Caught) > 0 && !*run.Fits:
		return "caught"
	case len(run.WhyNotCertain()) > 0:
		return "doubt"
	}
	return "fits"
}

// sampledScripts returns the prelude of testdata/sampling.txtar, and its scripts.
func sampledScripts(t *testing.T) (string, []txtar.File) {
	archive, err := txtar.ParseFile("testdata/sampling.txtar")
	if err != nil {
		t.Fatal(err)
	}
	return string(archive.Files[0].Data), archive.Files[1:]
}

func (s scriptRunner) checkSampledScripts(t *testing.T, mark string) {
	prelude, scripts := sampledScripts(t)
	hasFailed := false
	for _, script := range scripts {
		heading, _, _ := strings.Cut(string(script.Data), "\n")
		if !strings.Contains(heading, mark) {
			continue
		}
		t.Run(script.Name, func(t *testing.T) {
			want, words, _ := strings.Cut(strings.TrimSpace(strings.Split(heading, "#")[1]), " ")
			source := prelude + string(script.Data)
			run := s.runSource(t, source, trace.Request{})
			if outcomeOf(run) != want || !strings.Contains(strings.Join(run.Unchecked, "; "), words) {
				t.Errorf("want %s, got %q with the warnings %q", heading, run.Verdict(), run.Warnings)
			}
			hasFailed = hasFailed || !run.Coverage.Finished
			var unreached []string
			for i, line := range strings.Split(source, "\n") {
				if strings.HasSuffix(line, "# unreached") {
					unreached = append(unreached, fmt.Sprintf("script.py:%d", i+1))
				}
			}
			if want != "oom" && !slices.EqualFunc(run.Coverage.Unreached, unreached, strings.HasSuffix) {
				t.Errorf("unreached: %q, want %q", run.Coverage.Unreached, unreached)
			}
		})
	}
	if output := s.output(); hasFailed && !strings.Contains(output, `print({}["missing"])`) {
		t.Errorf("the failure after the steps has no traceback:\n%s", output)
	}
}

func TestSampledLoops(t *testing.T) { traceScripts(t, "1.13").checkSampledScripts(t, "#") }

func TestSampledLoopsInRealPyTorch(t *testing.T) {
	t.Parallel()
	target := engine.Spec{Device: "rtx-4090", Runner: "torch"}
	scripts := openScripts(t, func(s trace.Subject) *fixture { return openSubject(t, "2.16", target, s) })
	scripts.checkSampledScripts(t, "# both")
}

func TestTheReportSaysWhatWasCovered(t *testing.T) {
	prelude, _ := sampledScripts(t)
	run := traceScripts(t, "2.10").runSource(t, prelude+`
for epoch in range(100):
    for it in range(500):
        train()
    for x in scans([8] * 20):
        net(x.cuda())
`, trace.Request{})
	if want := "Covered: 12 of 50,000 steps, first and last, all alike; all 20 validation batches"; !strings.HasPrefix(run.Verdict()[1], want) {
		t.Errorf("got %q, want %q", run.Verdict(), want)
	}
	var loops []string
	for _, l := range run.Coverage.Loops {
		loops = append(loops, fmt.Sprint(l.Ran, *l.Of, l.Alike))
	}
	if want := []string{"6 500 true", "3 100 true"}; !slices.Equal(loops, want) {
		t.Errorf("the loops are %q, want %q", loops, want)
	}
}

func TestGrowthInAnEvaluationThatRunsToItsEnd(t *testing.T) {
	run := traceScripts(t, "1.13").runSource(t, `import torch
net = torch.nn.Conv2d(2, 8, 3).cuda()
kernels = [[torch.zeros(6, 2, 320, 320)] for _ in range(30)]
with torch.no_grad():
    for held in kernels:
        held[0] = held[0].cuda()
        net(held[0])
`, trace.Request{})
	if g := run.Growth; len(g) != 1 || g[0].BytesPerStep != 4915200 || !strings.HasSuffix(g[0].Where, "script.py:6") {
		t.Errorf("growth: %+v", g)
	}
	if outcomeOf(run) != "fits" || run.PeakBytes < 30*4915200 {
		t.Errorf("%q", run.Verdict())
	}
}

func TestALoggerWhoseListsAreIndexedByEpoch(t *testing.T) {
	prelude, _ := sampledScripts(t)
	run := traceScripts(t, "1.13").runSource(t, prelude+`
history = {"loss": [], "dice": []}

def store(key, value):
    history[key].append(value)

def log(key, value):
    store(key, value)

def look_up(key, epoch):
    return history[key][epoch]

for epoch in range(1000):
    for it in range(20):
        loss = train()
    log("loss", loss)
    log("dice", evaluate())
    print(look_up("loss", epoch), look_up("dice", epoch))
`, trace.Request{})
	if outcomeOf(run) != "fits" || !run.Coverage.Finished {
		t.Errorf("%q, with the warnings %q", run.Verdict(), run.Warnings)
	}
	for _, loop := range run.Coverage.Loops {
		if loop.Ran > 10 {
			t.Errorf("too many like turns were run: %+v", loop)
		}
	}
}
