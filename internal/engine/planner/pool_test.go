package planner

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func newTestPool(t *testing.T) (*Pool, Source) {
	t.Helper()
	profile, err := devices.Load("a100-80gb")
	if err != nil {
		t.Fatal(err)
	}
	p := New(Options{Workers: 1, Timeout: time.Minute})
	t.Cleanup(p.Close)
	return p, Source{Library: testenv.CuDNN(t, "9.10.2"), Device: string(profile.CuDNNJSON())}
}

func ask(t *testing.T, p *Pool, source Source, channels ...int64) []Answer {
	t.Helper()
	var questions []Question
	for _, n := range channels {
		questions = append(questions, Question{Problem: conv.New(n, 32, conv.Shape{32, 32, 32}, conv.Shape{3}).Problem(conv.Forward), Depth: 1})
	}
	answers, err := p.Ask(t.Context(), source, questions)
	if err != nil {
		t.Fatal(err)
	}
	return answers
}

func TestAWorkerAndItsAnswersAreUsedAgain(t *testing.T) {
	p, source := newTestPool(t)
	first := ask(t, p, source, 8, 16)
	pid := p.idle[0].PID()
	second := ask(t, p, source, 16, 24, 8)
	if !slices.Equal(second[0].Plans, first[1].Plans) || !slices.Equal(second[2].Plans, first[0].Plans) || slices.Equal(first[0].Plans, first[1].Plans) {
		t.Errorf("first %v, then %v", first, second)
	}
	if len(p.idle) != 1 || p.idle[0].PID() != pid || p.idle[0].answered != 3 {
		t.Errorf("%d workers; the first has answered %d", len(p.idle), p.idle[0].answered)
	}
}

func TestAWorkerRetires(t *testing.T) {
	p, source := newTestPool(t)
	p.retireAfter = 3
	ask(t, p, source, 1, 2)
	pid := p.idle[0].PID()
	ask(t, p, source, 3)
	if len(p.idle) != 0 || syscall.Kill(pid, 0) == nil {
		t.Error("the worker is still there")
	}
}

func TestAWorkerKilledFromOutsideCostsNothing(t *testing.T) {
	p, source := newTestPool(t)
	ask(t, p, source, 1)
	if err := syscall.Kill(p.idle[0].PID(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if a := ask(t, p, source, 2)[0]; a.Failure != nil || len(a.Plans) != 1 {
		t.Errorf("got %+v", a)
	}
}

func TestAHangCostsOneQuestion(t *testing.T) {
	p, source := newTestPool(t)
	ask(t, p, source, 1)
	if err := syscall.Kill(p.idle[0].PID(), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	p.options.Timeout = 100 * time.Millisecond
	if a := ask(t, p, source, 2)[0]; a.Failure == nil || !a.Failure.Timeout {
		t.Errorf("got %+v", a)
	}
	p.options.Timeout = time.Minute
	if a := ask(t, p, source, 3)[0]; a.Failure != nil {
		t.Errorf("afterwards: %v", a.Failure)
	}
}

func TestTheMemoForgetsOnlyTheOldest(t *testing.T) {
	r := recent[int]{room: 4}
	for i := range 10 {
		r.put(key{uint64(i)}, i)
	}
	for i := range 10 {
		if v, ok := r.get(key{uint64(i)}); ok != (i >= 4) || ok && v != i {
			t.Errorf("entry %d: %d, %v", i, v, ok)
		}
	}
}
