package model_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/convcliff/convcliff/internal/host/sandbox"
	"github.com/convcliff/convcliff/internal/model/trace"
)

// startHub starts a mock logger and hub on loopback, and returns its address and its count of requests that send.
func startHub(t *testing.T) (host string, sent *atomic.Int64) {
	sent = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			sent.Add(1)
		}
		fmt.Fprint(w, "{}")
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"HF_ENDPOINT": server.URL, "HF_TOKEN": "dummy", "HF_HUB_OFFLINE": "0", "HF_HOME": t.TempDir(),
	} {
		t.Setenv(name, value)
	}
	return server.Listener.Addr().String(), sent
}

func TestLogsAndUploadsAreHeldBack(t *testing.T) {
	host, sent := startHub(t)
	f := open(t, "2.10", bare, "testdata/push.py push")
	run := f.run(trace.Request{})
	if output := f.output(); sent.Load() != 0 || !strings.Contains(output, "reached its end") {
		t.Errorf("%d requests were sent; warnings %q, output:\n%s", sent.Load(), run.Warnings, output)
	}
	for _, path := range []string{"/api/2.0/mlflow/runs/log-metric", "/api/models/me/net/commit/main"} {
		if !slices.Contains(run.HeldBack, "POST "+host+path) || !warns(run, "held back: POST "+host) {
			t.Errorf("%s is not among %q; warnings %q", path, run.HeldBack, run.Warnings)
		}
	}
}

func TestAScriptThatNeedsTheNetworkIsToldHow(t *testing.T) {
	_, sent := startHub(t)
	subject := trace.Subject{Script: []string{"testdata/push.py", "socket"}}
	_, err := openSubject(t, "2.10", bare, subject).Run(t.Context(), trace.Request{})
	if !strings.Contains(fmt.Sprint(err), "--allow-network") {
		t.Errorf("got %v", err)
	}
	subject.Sandbox = sandbox.Options{AllowNetwork: true}
	if run := openSubject(t, "2.10", bare, subject).run(trace.Request{}); sent.Load() != 3 || len(run.HeldBack) > 0 {
		t.Errorf("%d requests were sent, and %q held back", sent.Load(), run.HeldBack)
	}
}
