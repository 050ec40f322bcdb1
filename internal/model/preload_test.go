package model_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/model/trace"
)

// Each run allocates as many bytes as its argument says, and fails if it finds anything that an earlier run left.
const cleanScript = `import own
import os, sys, tempfile, torch
os.environ["LATE"] = "set"
import late
size = own.heavy.size() if hasattr(own.heavy, "size") else int(sys.argv[1])
assert not own.heavy.runs and own.size == int(sys.argv[1])
own.heavy.runs.append(1)
for path in ("saved", tempfile.gettempdir() + "/saved"):
    open(path, "x").close()
x = torch.empty(size, dtype=torch.uint8, device="cuda")
`

func TestRunsOfAScriptShareItsImportsAndNothingElse(t *testing.T) {
	for name, row := range map[string]struct {
		heavy   string
		imports int // in two runs
	}{
		"plain":           {"", 1},
		"reads arguments": {"import sys\nn = int(sys.argv[1])\nsize = lambda: n", 3},
		"writes a file":   {"open('made', 'x').close()", 3},
		"starts a thread": {"import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			installed := filepath.Join(t.TempDir(), "site-packages")
			t.Setenv("PYTHONPATH", installed)
			if err := os.Mkdir(installed, 0o700); err != nil {
				t.Fatal(err)
			}
			for path, text := range map[string]string{
				"run.py":                cleanScript,
				"own.py":                "import heavy, sys\nsize = int(sys.argv[1])",
				installed + "/heavy.py": "print('importing heavy')\nruns = []\n" + row.heavy,
				installed + "/late.py":  "import os\nassert os.environ['LATE']",
			} {
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			f := open(t, "1.13", bare, "run.py 1")
			for _, size := range []int{512, 1024} {
				run := f.run(trace.Request{Script: []string{"run.py", strconv.Itoa(size)}})
				if run.PeakBytes != int64(size) || run.Subject != "run.py "+strconv.Itoa(size) {
					t.Errorf("%s at %d: a peak of %d", run.Subject, size, run.PeakBytes)
				}
			}
			if got := strings.Count(f.output(), "importing heavy"); got != row.imports {
				t.Errorf("it was imported %d times, want %d", got, row.imports)
			}
		})
	}
}
