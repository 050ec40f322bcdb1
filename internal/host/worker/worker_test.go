package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func init() {
	Serve("echo", func(request string, reply func(string)) {
		switch request {
		case "hang":
			select {}
		case "die":
			fmt.Println("last words")
			os.Exit(7)
		case "killed":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		fmt.Println("noise on standard output")
		reply(request)
	})
}

func startEcho(t *testing.T) *Process[string, string] {
	t.Helper()
	p, err := Start[string, string]("echo", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	p.Send("hello")
	if got, err := p.Receive(t.Context(), time.Minute); got != "hello" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	return p
}

func TestFailuresAreToldApart(t *testing.T) {
	for request, want := range map[string]Failure{
		"hang": {Timeout: true, Reason: "no answer"}, "die": {Reason: `exit status 7, after "last words"`}, "killed": {Killed: true, Reason: "signal: killed"},
	} {
		p, limit := startEcho(t), time.Minute
		if want.Timeout {
			limit = 50 * time.Millisecond
		}
		p.Send(request)
		_, err := p.Receive(t.Context(), limit)
		got, ok := errors.AsType[*Failure](err)
		if !ok || got.Timeout != want.Timeout || got.Killed != want.Killed || !strings.HasPrefix(got.Reason, want.Reason) {
			t.Errorf("%s: %#v", request, err)
		}
	}
}

func TestCancellingEndsAHungWorker(t *testing.T) {
	p := startEcho(t)
	p.Send("hang")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := p.Receive(ctx, time.Hour); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAHungWorkerEndsWhenItsPipeCloses(t *testing.T) {
	p := startEcho(t)
	p.Send("hang")
	if err := p.requests.Close(); err != nil { // So it is when the parent is killed.
		t.Fatal(err)
	}
	if _, err := p.Receive(t.Context(), time.Minute); err == nil || !p.cmd.ProcessState.Success() {
		t.Errorf("got %v, and the worker ended with %v", err, p.cmd.ProcessState)
	}
}
