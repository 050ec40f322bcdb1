package plot

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

// changedLayers returns four named layers on some releases of cuDNN. With the second, the peak of "stem" grows, only
// the workspace of "mid" does, and "head" loses tensor cores.
func changedLayers(t *testing.T, releases ...string) *results.Comparison {
	t.Helper()
	var records []results.Record
	for at, release := range releases {
		for i, name := range []results.Label{"stem", "mid", "head", "same"} {
			r := madeUp(int64(8+i), int64(100+i))
			r.Name, r.Target.CuDNN, r.Case.OutChannels, r.Case.Kernel = name, release, int64(16+i*i), conv.Shape{3, 3, 3}
			setWorkspace(&r, 1<<30)
			switch {
			case at == 0:
			case name == "stem":
				setWorkspace(&r, 3<<30)
			case name == "mid":
				r.WorkspaceBytes = new(int64(5 << 28))
			case name == "head":
				r.TensorCores = new(false)
			}
			records = append(records, r)
		}
	}
	c, err := results.CompareBy(records, "cudnn")
	must(t, err)
	return c
}

// comparisonChart returns the text of a comparison's chart. `go test -artifacts` keeps its picture.
func comparisonChart(t *testing.T, c *results.Comparison) string {
	t.Helper()
	must(t, SaveComparison(filepath.Join(t.ArtifactDir(), fmt.Sprint(len(c.Sides), ".png")), c, Options{}))
	d, err := newDiff(c)
	must(t, err)
	drawing, err := d.draw(request{})
	must(t, err)
	return checked(t, drawing)
}

func TestAComparisonDrawsWhatChanged(t *testing.T) {
	text := comparisonChart(t, changedLayers(t, "9.17.0", "9.20.0"))
	_, workspaces, _ := strings.Cut(text, "Workspace")
	wantText(t, workspaces, "mid: 9→17", "1.00 GiB", "1.25 GiB", "worse: workspace +25.0%")
	wantText(t, text, "stem: 8→16", "worse: peak", "Changes of status, back end or", "tensor cores: yes", "tensor cores: no",
		"!same:", "Shown: 3 of 4 cases")

	c := changedLayers(t, "9.17.0", "9.20.0", "9.24.0")
	text = comparisonChart(t, c)
	_, workspaces, _ = strings.Cut(text, "Workspace by cuDNN")
	wantText(t, workspaces, "mid: 9→17", "1.25 GiB, workspace +25.0%")
	wantText(t, text, "loses tensor cores", "!GiB, loses tensor cores")
}

func TestACaseThatIsWorseAndBetterKeepsItsBars(t *testing.T) {
	before := grid(1, 1, nil)
	after := across(before, "cudnn", "9.20.0")
	setWorkspace(&after[0], 0)
	after[0].TensorCores = new(false)
	c, err := results.Compare(before, after)
	must(t, err)
	wantText(t, comparisonChart(t, c), "Peak memory", "worse: loses tensor cores", "!Changes of status")
}

func TestAlongAnAxisTheFigureThatChangedLeads(t *testing.T) {
	before := grid(8, 1, func(r *results.Record) { r.Name = "stem" })
	after := across(grid(8, 1, nil), "cudnn", "9.20.0")
	after[3].WorkspaceBytes = new(2 * *after[3].WorkspaceBytes)
	c, err := results.Compare(before, after)
	must(t, err)
	wantText(t, comparisonChart(t, c), "Workspace, new ÷ old", "!Peak memory, new ÷ old", "stem: Conv3d(C")
}

func TestABarNamesThePassThatChanged(t *testing.T) {
	step := func(pass conv.Pass, algorithm results.Text, bytes int64) results.Step {
		return results.Step{Pass: pass, Algorithm: algorithm, WorkspaceBytes: &bytes, TensorCores: new(true)}
	}
	before := grid(1, 1, func(r *results.Record) { r.Case.Pass = conv.Train })
	after := across(before, "cudnn", "9.20.0")
	before[0].Steps = []results.Step{step(conv.DataGrad, "eng46", 1<<30), step(conv.WeightGrad, "eng9", 1<<20)}
	after[0].Steps = []results.Step{step(conv.DataGrad, "eng46", 1<<30), step(conv.WeightGrad, "eng10", 4<<30)}
	before[0].Algorithm, after[0].Algorithm = "eng46", "eng10"
	setWorkspace(&before[0], 1<<30)
	setWorkspace(&after[0], 4<<30)
	c, err := results.Compare(before, after)
	must(t, err)
	wantText(t, comparisonChart(t, c), "wgrad eng9", "wgrad eng10", "!eng46")
}

func TestThePageOfAFailedGateSaysSo(t *testing.T) {
	c := changedLayers(t, "9.17.0", "9.20.0")
	gate := &results.Verdict{FailedCases: 2, Unchecked: []string{"the moon is full"}}
	svg := filepath.Join(t.TempDir(), "gate.svg")
	must(t, SaveGated(svg, c, gate, Options{}))
	drawn, err := os.ReadFile(svg)
	must(t, err)
	wantText(t, svgText(t, string(drawn)), "Gate: failed, on 2 cases")

	b := startBrowser(t)
	b.open(func(path string) error { return SaveGated(path, c, gate, Options{}) })
	b.want("h1", "Gate: failed, on 2 cases.", "3 of 4 cases get worse")
	b.want("#findings", "moon is full", "!get worse")
	b.want("#records thead", "name in_channels out_channels size")
	b.shoot("gate")
	for filter, want := range map[string]string{
		"name=mid": "of 1", "case=stem": "of 2", "change>2": "of 2", "change<+30%": "of 1", "old=yes": "of 1",
		"new>=3GiB": "of 2", "old=1GiB metric=workspace": "of 2", "#=1": "of 1",
	} {
		eval[bool](b, `(() => { const input = document.querySelector("#regressions input");
			input.value = `+b.script(filter)+`; return input.dispatchEvent(new Event("input")); })()`)
		if got := eval[string](b, `document.querySelector("#regressions .count").textContent`); !strings.HasSuffix(got, want) {
			t.Errorf("%s keeps %s", filter, got)
		}
	}
}
