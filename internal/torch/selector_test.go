package torch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
)

func readLines(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// dotted turns cuDNN's own numbers, 8902 and 91002, into "8.9.2" and "9.10.2".
func dotted(n int) string {
	if n < 9000 {
		return fmt.Sprintf("%d.%d.%d", n/1000, n/100%10, n%100)
	}
	return fmt.Sprintf("%d.%d.%d", n/10000, n/100%100, n%100)
}

// The answers are those of libtorch itself; see testdata/selector/regenerate.py.
func TestBackendIsTheRealSelectors(t *testing.T) {
	lines := readLines(t, "testdata/selector/cases.txt")
	cases, weights := make([]conv.Case, len(lines)), make([]Tensor, len(lines))
	for i, line := range lines {
		settings, layout, _ := strings.Cut(line, "weight_layout=")
		cases[i], weights[i] = newCase(t, settings), Tensor{Layout: conv.Layout(layout)}
	}
	letters := map[string]byte{
		"": '.', "conv_depthwise2d": 'w', "conv_depthwise3d": 'w', "slow_conv2d": 's',
		"slow_conv_dilated2d": 'd', "slow_conv_dilated3d": 'd', "slow_conv_transpose2d": 't', "slow_conv_transpose3d": 't',
	}
	files, _ := filepath.Glob("testdata/selector/[0-9]*.txt")
	if len(files) == 0 {
		t.Fatal("no answers")
	}
	for _, file := range files {
		version := strings.TrimSuffix(filepath.Base(file), ".txt")
		t.Run(version, func(t *testing.T) {
			env, wrong := newEnv(t, version), 0
			for _, row := range readLines(t, file) {
				var built, loaded int
				var answers string
				if _, err := fmt.Sscan(row, &built, &loaded, &env.DeviceVer, &answers); err != nil || len(answers) != len(cases) {
					t.Fatalf("%d answers for %d cases: %v", len(answers), len(cases), err)
				}
				env.Release.olderBuild, env.CuDNN = dotted(built), dotted(loaded)
				l := NewLedger(env)
				for i := range cases {
					o := l.operator(&cases[i], nil)
					o.chooseFor(Tensor{Layout: cases[i].Layout}, weights[i])
					if got := letters[o.Kernel]; got != answers[i] || o.Native != (o.Rule != nil) {
						t.Errorf("cuDNN %d/%d on %d: %s: got %c (%v), want %c", built, loaded, env.DeviceVer, lines[i], got, o.Rule, answers[i])
						if wrong++; wrong == 10 {
							t.FailNow()
						}
					}
				}
			}
		})
	}
}
