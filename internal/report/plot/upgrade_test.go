package plot

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/report/text"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/results"
)

// wantTheRegressionsOf checks that the page opens with the regressions that compare prints, word for word.
func (b browser) wantTheRegressionsOf(c *results.Comparison) {
	b.Helper()
	_, list, _ := strings.Cut(text.Comparison{Comparison: c}.Document().Text(0), "\nRegressions\n")
	list, _, _ = strings.Cut(list, "\n\n")

	shown := eval[string](b, `(() => {
		const lines = [];
		for (const row of document.querySelectorAll("main > #regressions:first-child tbody tr")) {
			const cell = Object.fromEntries([...row.cells].map((cell) => [cell.dataset.name, cell.textContent]));
			if (cell.case) lines.push(cell["#"] + ". " + cell.case, "Cause: " + cell.cause + " First bad: " + cell["first bad"] + " " + cell["first mended"].replace(/^no/, "No"));
			lines.splice(-1, 0, [cell.metric, cell.old, "→", cell.new, cell.change].join(" "));
		}
		return lines.join("\n");
	})()`)
	if list == "" || !slices.Equal(strings.Fields(shown), strings.Fields(list)) {
		b.Errorf("the page has\n%s\nand compare\n%s", shown, list)
	}
}

func TestPageOfAnUpgrade(t *testing.T) {
	testenv.CuDNN(t, "9.17")
	testenv.CuDNN(t, "9.20")
	records := planned(t, "nnunet-3d", engine.Options{}, "cudnn=9.17,9.20")
	c, err := results.CompareBy(records, "cudnn")
	must(t, err)
	b := startBrowser(t)
	for _, save := range []func(string) error{
		func(path string) error { return SaveComparison(path, c, Options{}) },
		func(path string) error { return Save(path, records, Options{}) },
	} {
		b.open(save)
		b.want("h1", "4 of 23 cases get worse, 3 better")
		b.wantTheRegressionsOf(c)
		b.filter("change=worse")
		b.want("#records .count", "1–4 of 4")
		if marked := strings.Count(eval[string](b, `document.querySelector("figure svg").textContent`), "worse: "); marked != 4 {
			t.Errorf("the chart marks %d regressions", marked)
		}
	}
	b.wantReadable("upgrade")

	for _, want := range []struct {
		column int
		first  string
	}{{4, "153.69 MiB"}, {5, "159.69 MiB"}, {6, "+59.3%"}, {6, "+3.9%"}} {
		b.click(fmt.Sprintf("#regressions th:nth-child(%d)", want.column))
		b.want("#regressions tbody tr", want.first)
	}

	// A case that gets both worse and better is found as either.
	before := grid(3, 1, nil)
	after := across(before, "cudnn", "9.20.0")
	setWorkspace(&after[1], 0)
	after[1].TensorCores = new(false)
	b.openRecords(append(before, after...))
	for _, filter := range []string{"change=worse", "change=better"} {
		b.filter(filter)
		b.want("#records tbody", "33 9.20.0 worse and better")
	}
}

func TestAHistoryShadesWhatCompareLists(t *testing.T) {
	records := across(grid(9, 1, nil), "cudnn", "9.8.0", "9.10.2", "9.20.0")
	for i := range records {
		setWorkspace(&records[i], 1<<20)
	}
	setWorkspace(&records[9], 1<<30)        // It gets worse, and is then mended.
	setWorkspace(&records[19], 1<<30)       // It gets worse.
	setWorkspace(&records[20], 1<<20+1<<19) // That is half as much again, and too little to list.
	drawing, err := tryDraw(records, Options{Kind: "history", Y: "workspace"})
	must(t, err)
	var svg strings.Builder
	must(t, drawing.WriteSVG(&svg))
	for direction, want := range map[way]int{worse: 2, better: 1, "": 24} {
		color := cellColor(direction, 1)
		if got := strings.Count(svg.String(), fmt.Sprintf(`fill="#%02x%02x%02x"`, color.R, color.G, color.B)); got != want {
			t.Errorf("%d cells are shaded as %q, want %d", got, direction, want)
		}
	}
}

func TestAChartOrdersAnAxisAsCompareDoes(t *testing.T) {
	var records []results.Record
	for _, capacity := range []int64{80 << 30, 8 << 30, 24e9, 512 << 20} {
		records = append(records, grid(1, 1, func(r *results.Record) { r.Target.CapacityBytes = capacity })...)
	}
	c, err := results.CompareBy(records, "memory")
	must(t, err)
	v, err := newView(records)
	must(t, err)
	r, err := v.request(Options{X: "memory"})
	must(t, err)
	var values []string
	for _, value := range r.x.Values {
		values = append(values, results.NameValue("memory", value))
	}
	if !slices.Equal(values, c.Sides) {
		t.Errorf("the chart has %q, and compare %q", values, c.Sides)
	}
}
