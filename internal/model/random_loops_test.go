package model_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/model/trace"
)

// randomPrelude has the cheapest step that there is. Sizes are in GiB.
const randomPrelude = `import torch
net = torch.nn.Identity()
weight = torch.empty(1, device="cuda", requires_grad=True)
x = torch.empty(1, device="cuda")
optimizer = torch.optim.SGD([weight], 0.1)
kept, step, size = [], 0, 1
def use(gibibytes):
    return torch.empty(int(min(gibibytes, 100) * 2**30), dtype=torch.uint8, device="cuda")
def train(gibibytes):
    scratch = use(gibibytes)
    weight.backward(x)
    optimizer.step()
def accumulate(gibibytes):
    scratch = use(gibibytes)
    weight.backward(x)
def evaluate(gibibytes):
    with torch.no_grad():
        scratch = use(gibibytes)
        return net(x).item()
def every(count, period):
    return count % period == period - 1
`

// A scriptWriter writes a random script of nested loops, schedules and branches, of at most 532 turns.
type scriptWriter struct {
	*rand.Rand
	strings.Builder
	depth int
	// counts holds the counters that are in scope, each with a bound on its value.
	counts []counter
	// period is how many turns of the innermost loop make a step, whose last may have fewer. With 0 each is one.
	period int
}

type counter struct {
	name  string
	bound int
}

func (w *scriptWriter) line(format string, args ...any) {
	fmt.Fprintf(w, strings.Repeat("    ", w.depth)+format+"\n", args...)
}

func (w *scriptWriter) oneOf(choices ...string) string { return choices[w.IntN(len(choices))] }

// test returns a condition, which may hold in no turn.
func (w *scriptWriter) test() string {
	c := w.counts[w.IntN(len(w.counts))]
	n := w.IntN(c.bound*5/4) + 1
	switch w.IntN(8) {
	case 0:
		return w.test() + w.oneOf(" and ", " or ") + w.test()
	case 1:
		return fmt.Sprintf("every(%s, %d)", c.name, n)
	case 2:
		return fmt.Sprintf("%s in (%d, %d)", c.name, n, n+3)
	case 3:
		return fmt.Sprintf("%s %% %d == %d", c.name, n+1, n)
	case 4:
		return fmt.Sprintf("%d <= %s < %d", n, c.name, n+2)
	}
	return fmt.Sprintf("%s %s %d", c.name, w.oneOf("==", ">", "=="), n)
}

// size returns an expression for some GiB, of which about 23 fit.
func (w *scriptWriter) size() string {
	c := w.counts[w.IntN(len(w.counts))]
	top, at := 10+w.IntN(18), w.IntN(c.bound)
	return w.oneOf("size", "size", "1",
		fmt.Sprintf("%d if %s else 1", top, w.test()),
		fmt.Sprintf("1 + %s * %d // %d", c.name, top, c.bound),
		fmt.Sprintf("max(1, %d - 4 * abs(%s - %d))", top, c.name, at),
		fmt.Sprintf("[1, 2, %d, 1][sum(%s >= at for at in (%d, %d, %d))]", top, c.name, at/2, at, at+2),
		fmt.Sprintf("[1, 1, %d, 1][%s * 4 // %d]", top, c.name, c.bound+1))
}

// milestones writes a walk through a table of sizes.
func (w *scriptWriter) milestones() {
	c := w.counts[w.IntN(len(w.counts))]
	at := w.IntN(c.bound)
	w.line("for at, new in ((%d, 2), (%d, %d), (%d, 1)):", at/2, at, 10+w.IntN(18), at+2)
	w.line("    if %s %s at:", c.name, w.oneOf("==", ">="))
	w.line("        size = new")
}

func (w *scriptWriter) branch() {
	if w.IntN(8) == 0 {
		w.milestones()
		return
	}
	w.line("if %s:", w.test())
	w.depth++
	if w.IntN(4) == 0 {
		w.branch()
	} else {
		w.line("%s", w.oneOf("evaluate("+w.size()+")", "evaluate(size + 12)", "size += 3", "size *= 2", "size = 12", "size = 1",
			"kept.append(use(2))", "kept.append(use(0.2))", "kept.clear()", "print(step)", "continue", "break"))
	}
	w.depth--
}

func (w *scriptWriter) branches() {
	for range w.IntN(5) / 2 {
		w.branch()
	}
}

func (w *scriptWriter) loop(lengths []int) {
	name, length := fmt.Sprint("i", len(lengths)), lengths[0]
	form := w.IntN(5)
	switch form {
	case 0:
		w.line("%s = -1", name)
		w.line("while %s < %d:", name, length-1)
		w.line("    %s += 1", name)
	case 1:
		w.line("for %s, batch in enumerate([torch.zeros(2)] * %d):", name, length)
	case 2:
		w.line("for %s, name in zip(range(%d), 'ab' * %[2]d):", name, length)
	default:
		w.line("for %s in range(%d):", name, length)
	}
	w.depth++
	w.counts = append(w.counts, counter{name, length})
	w.branches()
	if len(lengths) > 1 {
		w.loop(lengths[1:])
	} else if w.period > 0 {
		w.line("accumulate(%s)", w.size())
		w.line("if (%s + 1) %% %d == 0 or %[1]s == %[3]d:", name, w.period, length-1)
		w.depth++
		w.line("optimizer.step()")
		w.line("step += 1")
		w.branches()
		w.depth--
	} else {
		w.line("train(%s)", w.size())
		w.line("step += 1")
	}
	w.branches()
	w.counts = w.counts[:len(w.counts)-1]
	w.depth--
	if w.IntN(4) == 0 {
		w.line("else:")
		w.line("    evaluate(%s)", w.size())
	}
}

func randomScript(seed uint64) string {
	w := scriptWriter{Rand: rand.New(rand.NewPCG(seed, 24))}
	lengths := [][]int{{60}, {120}, {12, 14}, {14, 10}, {3, 40}, {30, 2}, {2, 9, 9}}[w.IntN(7)]
	if seed%3 == 2 {
		lengths, w.period = [][]int{{120}, {20, 23}, {14, 38}, {30, 7}}[w.IntN(4)], 2+w.IntN(4)
	}
	last, period := len(lengths)-1, max(w.period, 1)
	steps := (lengths[last] + period - 1) / period
	for _, length := range lengths[:last] {
		steps *= length
	}
	w.counts = []counter{{"step", steps}}
	w.loop(lengths)
	w.line("evaluate(%s)", w.size())
	return w.String()
}

func TestAShortenedRunNeverPassesWhereTheWholeOneFails(t *testing.T) {
	const scripts = 60
	runner := traceScripts(t, "1.13")
	outcomes, shortened := map[string]int{}, 0
	for seed := range uint64(scripts) {
		script := randomScript(seed)
		short := runner.runSource(t, randomPrelude+script, trace.Request{Quiet: true})
		outcomes[outcomeOf(short)]++
		if len(short.Coverage.Loops) == 0 || outcomeOf(short) == "doubt" {
			continue
		}
		shortened++
		whole := runner.runSource(t, randomPrelude+script, trace.Request{Quiet: true, Steps: 1_000_000})
		if len(whole.Coverage.Loops) > 0 || outcomeOf(whole) != outcomeOf(short) {
			t.Errorf("seed %d: shortened %q\nwhole %q\n%s", seed, short.Verdict(), whole.Verdict(), script)
		}
	}
	// Doubting everything, or running everything, would pass too.
	if shortened < scripts/2 || outcomes["fits"] < scripts/4 || outcomes["oom"] < scripts/10 || outcomes["doubt"] > scripts/5 {
		t.Errorf("%d scripts were shortened, and the outcomes are %v", shortened, outcomes)
	}
	t.Log(shortened, outcomes)
}
