package explain

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/torch"
)

func runPython(t *testing.T, version, script string, stdin []byte) []string {
	t.Helper()
	cmd := exec.Command(testenv.Python(t, version), "-B", script)
	cmd.Env = append(cmd.Environ(), "PYTHONPATH=../../python")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return strings.Fields(string(out))
}

func TestFunctionsHaveTheImportsOfEach(t *testing.T) {
	e := Explanation{Remedies: []Remedy{{Code: "import os\nimport re\n\n\na()\n"}, {}, {Code: "import re\nimport sys\n\n\nb()\n"}}}
	if got, want := e.Functions(), "import os\nimport re\nimport sys\n\n\na()\n\n\nb()\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSplitsEqualThePlainLayer(t *testing.T) {
	printed := (&Explanation{Remedies: []Remedy{{Code: channelsCode}, {Code: slabsCode}}}).Functions()
	for _, version := range []string{"1.13", "2.10"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			if checked, _ := strconv.Atoi(runPython(t, version, "testdata/equal.py", []byte(printed))[0]); checked < 600 {
				t.Errorf("only %d splits were checked", checked)
			}
		})
	}
}

// guarded is the guard's split, with Python that gives the guard's result for so small a case.
func guarded(c conv.Case) split {
	s := underGuard(c, 4, 0)
	s.Code, s.How = slabsCode, "with _InSlabs(4, 2, 'zeros'): y = conv(x)"
	return s
}

// The ledger must hold what real PyTorch holds while it runs the printed lines, which import our package.
func TestSplitPeaksAreRealPyTorchs(t *testing.T) {
	t.Parallel()
	type job struct {
		Code  string  `json:"code"`
		How   string  `json:"how"`
		Layer string  `json:"layer"`
		Input []int64 `json:"input"`
		Train bool    `json:"train"`
	}
	var jobs []job
	var want []int64
	bare, _ := torch.Lookup(torch.None) // It does not round.
	noWorkspace := func(conv.Problem, int) (torch.Plan, torch.Answer) { return torch.Plan{}, torch.Found }
	for _, settings := range []string{
		"", "batch=2", "out_channels=48", "stride=2", "padding_mode=reflect", "padding_mode=replicate batch=2",
		"kernel=4 padding=same", "transposed=true stride=2", "transposed=true out_channels=2",
	} {
		for _, pass := range []string{"fwd", "train"} {
			c := caseOf(t, "in_channels=16 out_channels=8 size=48x20x20 kernel=3 padding=1 pass="+pass+" "+settings)
			for _, s := range []split{inSlabs(c, 3), inChannelParts(c, 2), guarded(c)} {
				if s.follow == nil {
					continue
				}
				st := torch.NewLedger(torch.Env{Release: bare, Capacity: torch.Unlimited}).NewSplit(c, noWorkspace)
				s.follow(st)
				setUp := "import torch"
				if s.function == "" {
					setUp = s.Code
				}
				jobs = append(jobs, job{setUp, s.statements(), c.Layer(), append([]int64{c.Batch, c.InChannels}, c.Size...), pass == "train"})
				want = append(want, st.Peak())
			}
		}
	}
	text, _ := json.Marshal(jobs)
	peaks := runPython(t, "2.10", "testdata/peak.py", text)
	if len(peaks) != len(jobs) {
		t.Fatalf("%d peaks for %d splits", len(peaks), len(jobs))
	}
	for i, word := range peaks {
		if got, _ := strconv.ParseInt(word, 10, 64); max(got-want[i], want[i]-got) > got/100 {
			t.Errorf("%s of %s on %v, train %t: PyTorch peaks at %d, the ledger at %d", jobs[i].How, jobs[i].Layer, jobs[i].Input, jobs[i].Train, got, want[i])
		}
	}
}
