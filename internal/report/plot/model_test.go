package plot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/usererr"
)

// spikyModel has a workspace that lives for one of n allocations.
func spikyModel(n int) *Model {
	p := &Model{Findings: new(doc.Document),
		Title: "a <model>", Kinds: []string{"parameters", "unused", "workspace"}, Limit: 3 << 30, LimitText: "the limit",
		Layers: []ModelLayer{{Name: "usual"}, {Name: "</script>spike"}},
		Marks:  []ModelMark{{Point: n / 3, Headline: "The peak", Text: strings.Repeat("long ", 200)}},
	}
	for i := range n {
		p.Points, p.Owners = append(p.Points, []int64{1 << 30, 0, 0}), append(p.Owners, 0)
		if i%max(n/40, 1) == 0 {
			p.Spans = append(p.Spans, ModelSpan{From: i, To: min(i+max(n/40, 1), n), Step: len(p.Spans)/2 + 1, Phase: "forward"})
		}
	}
	p.Points[n/3][2], p.Owners[n/3] = 3<<30, 1
	return p
}

func TestModelChartKeepsASpikeAndItsTextApart(t *testing.T) {
	for _, n := range []int{1, 7, 100_000} {
		drawing := modelChart(spikyModel(n), chart.Wide)
		spikes := 0
		for _, spot := range drawing.Spots {
			if spot.H > 100 { // The others are the mark's.
				spikes += spot.ID
			}
		}
		if spikes != 1 {
			t.Errorf("%d points: the spike has %d columns", n, spikes)
		}
		labels, all := drawing.Labels(), ""
		for i, label := range labels {
			all += label.Text + "|"
			if !canvas.Rect(0, 0, drawing.W, drawing.H).Holds(label.Box) {
				t.Errorf("%d points: %q leaves the chart", n, label.Text)
			}
			for _, other := range labels[:i] {
				if label.Overlaps(other.Box) {
					t.Errorf("%d points: %q overlaps %q", n, label.Text, other.Text)
				}
			}
		}
		if !strings.Contains(all, "|workspace|") || !strings.Contains(all, "|the limit|") || strings.Contains(all, "unused") {
			t.Errorf("%d points: the labels are %s", n, all)
		}
	}
}

func TestSaveModel(t *testing.T) {
	for name, want := range map[string]string{"m.svg": "a &lt;model&gt;", "m.png": "PNG", "m.html": "spike"} {
		path := filepath.Join(t.TempDir(), name)
		if err := SaveModel(path, spikyModel(5000)); err != nil {
			t.Fatal(err)
		}
		if text, err := os.ReadFile(path); err != nil || !strings.Contains(string(text), want) || strings.Contains(string(text), "</script>spike") {
			t.Errorf("%s lacks %q, or holds a name unescaped: %v", name, want, err)
		}
	}
	if err := SaveModel(filepath.Join(t.TempDir(), "m.svg"), &Model{Findings: new(doc.Document)}); !usererr.IsBad(err) {
		t.Errorf("an empty picture: %v", err)
	}
}

func TestALimitThatTheLineCrossesAllAlongIsNamedInTheCaption(t *testing.T) {
	p := spikyModel(400)
	for i := 0; i < len(p.Points); i += 10 {
		p.Points[i][2] = 3 << 30
	}
	for _, width := range []float64{chart.Wide, chart.Narrow} {
		wantText(t, checked(t, modelChart(p, width)), "A dashed line: the limit.")
	}
}
