package torch

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
)

// The answers are those of PyTorch's default wheels; see testdata/traces/release.py.
func TestRulesAreTheRealWheels(t *testing.T) {
	files, _ := filepath.Glob("testdata/traces/wheels/*.txt")
	if len(files) == 0 {
		t.Fatal("no answers")
	}
	answerers := map[string]func(t *testing.T, env Env, question string) string{
		"built":    func(_ *testing.T, env Env, _ string) string { return spell(env.Release.builtAgainst()) },
		"multiply": multiplyEvents,
		"errata":   enginesPassedOver,
		"pad":      paddingVerdict,
	}
	for _, file := range files {
		version := strings.TrimSuffix(filepath.Base(file), ".txt")
		t.Run(version, func(t *testing.T) {
			for _, line := range readLines(t, file) {
				asked, want, _ := strings.Cut(line, "|")
				kind, question, _ := strings.Cut(asked, " ")
				if got := answerers[kind](t, newEnv(t, version), question); got != want {
					t.Errorf("%s: got %q, want %q", asked, got, want)
				}
			}
		})
	}
}

func multiplyEvents(t *testing.T, env Env, question string) string {
	if _, err := fmt.Sscan(question, &env.DeviceVer); err != nil {
		t.Fatal(err)
	}
	l := NewLedger(env)
	for _, call := range strings.Fields(question)[1:] {
		name, backward := strings.CutSuffix(call, "-backward")
		if name == "mm" {
			l.UseCuBLAS(backward)
		} else {
			l.UseCuBLASLt(backward)
		}
	}
	return strings.Join(events(l.Allocations()), " ")
}

func enginesPassedOver(t *testing.T, env Env, question string) string {
	var p conv.Problem
	var pass string
	if _, err := fmt.Sscan(question, &env.DeviceVer, &p.Dims, &pass); err != nil {
		t.Fatal(err)
	}
	p.Pass = conv.Pass(pass)
	l := NewLedger(env)
	var engines []string
	for engine := range 100 {
		if l.env.isErratum(&p, int64(engine)) {
			engines = append(engines, strconv.Itoa(engine))
		}
	}
	return strings.Join(engines, " ")
}

func paddingVerdict(t *testing.T, env Env, question string) string {
	c := newCase(t, question+" out_channels=1 kernel=3 padding=1")
	if Run(c, env, workspaces(0)).Unsupported != "" {
		return "refused"
	}
	return "ok"
}

func TestBareCuDNNTakesNoMultiplyWorkspace(t *testing.T) {
	if got := multiplyEvents(t, newEnv(t, None), "900 mm linear linear-backward"); got != "" {
		t.Errorf("got %s", got)
	}
}
