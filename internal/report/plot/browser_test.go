package plot

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A browser is Chromium with one report open. Any script error, refusal by the page's policy or fetch fails the test.
type browser struct {
	*testing.T
	ctx context.Context
}

func openReport(t *testing.T, save func(path string) error) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.WindowSize(1100, 1000), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.StartTimeout(2*time.Minute))
	path := filepath.Join(t.TempDir(), "report.html")
	must(t, save(path))
	ctx, stop := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	messages := chromedp.Console(ctx)
	b := browser{t, ctx}
	b.do(chromedp.Navigate("file://"+path), chromedp.WaitReady(chromedp.CSS("body.ready")))
	t.Cleanup(func() {
		const last = "the test is over"
		if fetched := eval[[]string](b, `console.log("`+last+`"), performance.getEntriesByType("resource").map((r) => r.name)`); len(fetched) > 0 {
			t.Errorf("the page fetched %q", fetched)
		}
		for message, err := range messages {
			if must(t, err); message.Text == last {
				break
			}
			if message.Type == chromedp.ConsoleError || message.IsException() {
				t.Error(message)
			}
		}
	})
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	must(b, chromedp.Do(b.ctx, actions...))
}

func eval[T any](b browser, script string) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	must(b, err)
	return result
}

func (b browser) want(selector string, parts ...string) {
	b.Helper()
	text := eval[string](b, fmt.Sprintf("document.querySelector(%q).innerText.replace(/\\s+/g, ' ')", selector))
	wantText(b.T, text, parts...)
}

func (b browser) click(selector string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) filter(text string) {
	b.Helper()
	eval[chromedp.Void](b, `document.getElementById("filter").select()`)
	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), text))
}

// hover moves the mouse to the spot of a row in the first chart.
func (b browser) hover(row int) {
	b.Helper()
	at := eval[[2]float64](b, fmt.Sprintf(`(async () => {
		const spots = (await readData()).spots[0], svg = document.querySelector("figure svg");
		const i = spots.findIndex((n, i) => i %% 5 === 4 && n === %d) - 4;
		svg.scrollIntoView();
		await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
		const at = new DOMPoint(spots[i] + spots[i+2]/2, spots[i+1] + spots[i+3]/2).matrixTransform(svg.getScreenCTM());
		return [at.x, at.y];
	})()`, row))
	b.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]), chromedp.WaitVisible(chromedp.CSS("#tip")))
}

// shoot keeps a screenshot, which `go test -artifacts` leaves to be looked at.
func (b browser) shoot(name string) {
	b.Helper()
	image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	must(b, err)
	must(b, os.WriteFile(filepath.Join(b.ArtifactDir(), name+".png"), image, 0o600))
}

func TestReportInChromium(t *testing.T) {
	records := planned(t, "channel-cliff", bench.Options{})
	b := openReport(t, func(path string) error { return Save(path, records, Options{}) })
	b.want("#findings", "10 of 82 cases run out of memory.", "Cliff at in_channels 62 → 63 (PyTorch 1.13.1)", "does not call cuDNN", "without tensor cores")
	b.want("footer", "72 planned", "in place of 8.5.0")
	b.shoot("top")

	// The browser's own fonts must keep each label inside its chart and off the others.
	clashes := eval[[]string](b, `[...document.querySelectorAll("figure svg")].flatMap((svg) => {
		const boxes = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBBox()]);
		const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y + 2 < b.y + b.height && b.y + 2 < a.y + a.height;
		return boxes.filter(([, a], i) => a.x < 0 || a.x + a.width > 960 || boxes.slice(0, i).some(([, b]) => overlap(a, b))).map(([text]) => text);
	})`)
	if len(clashes) > 0 {
		t.Errorf("labels overlap or are cut off: %q", clashes)
	}

	b.hover(31)
	b.want("#tip", "Conv3d(63, 32, 3, padding=1)", "114.49 GiB", "slow_conv_dilated3d", "derived")
	b.shoot("hover")
	b.hover(30)
	b.want("#tip", "Conv3d(62, 32, 3, padding=1)", "Also here: torch 2.10.0")

	b.want("#count", "1–82 of 82")
	b.click("th:nth-child(4)")
	b.want("tbody tr", "72 1.13.1 oom")
	b.click("th:nth-child(4)")
	b.want("tbody tr", "63 2.10.0 ok 6.06 GiB")
	for query, want := range map[string]string{
		"oom": "of 10", "torch=2.10 tensor_cores=false": "of 10", "peak > 120 GiB": "of 6", "in_channels<=33 torch!=1.13": "of 2", "nonsense": "No row matches",
	} {
		b.filter(query)
		b.want("#count", want)
	}
	b.filter("status=oom")
	b.shoot("table")
	b.click("tbody tr")
	b.want("dialog[open]", "(116433450000 bytes)", "convcliff explain --in-channels 63 --out-channels 32 --size 370x370x250", "--torch 1.13.1")
	b.shoot("details")

	b.do(chromedp.KeyEvent("\x1b"), chromedp.EmulateViewport(390, 800))
	if eval[bool](b, `scrollTo(0, 0), document.documentElement.scrollWidth > innerWidth`) {
		t.Error("the page is wider than a phone")
	}
	b.shoot("phone")
}

func TestReportKeepsNamesAsText(t *testing.T) {
	before := grid(5, 1, func(r *results.Record) {
		r.Target.Device, r.Algorithm, r.Warnings, r.Rule = hostile, hostile, []string{hostile}, &results.Rule{Text: hostile}
	})
	after := across(before, "cudnn", hostile)
	setWorkspace(&after[0], 1<<35)
	c, err := results.Compare(before, after)
	must(t, err)
	b := openReport(t, func(path string) error { return SaveComparison(path, c, Options{}) })
	b.want("#findings", "1 of 5 cases gets worse", hostile)
	b.hover(1)
	b.want("#tip", hostile, "change worse", "what changes peak")
	b.shoot("comparison")
	b.click("tbody tr")
	for _, selector := range []string{"header", "tbody", "footer", "dialog[open]"} {
		b.want(selector, hostile)
	}
	if counts := eval[[2]int](b, `[document.images.length, document.scripts.length]`); counts != [2]int{0, 2} {
		t.Errorf("images and scripts: %v", counts)
	}
}

func TestReportOfFiftyThousandRecords(t *testing.T) {
	b := openReport(t, func(path string) error { return Save(path, grid(500, 100, nil), Options{}) })
	b.want("#count", "1–100 of 50,000")
	b.hover(49_999)
	b.want("#tip", "Conv3d(531, 32, 3) on 1x531x469x370x250")
	b.shoot("large")
	b.click("th:nth-child(4)")
	b.want("tbody tr", "531 469 oom")
	b.click("#next")
	b.want("#count", "101–200 of 50,000")
	b.filter("eng1")
	b.want("#count", "1–100 of 3,100")
	if nodes := eval[int](b, `document.querySelectorAll("*").length`); nodes > 10_000 {
		t.Errorf("the page has %d elements", nodes)
	}
}

func TestReportSpellsSizesAsTheTerminalDoes(t *testing.T) {
	p := spikyModel(7)
	p.Layers = []ModelLayer{{Name: "no convolution"}, {Name: "no plan", Algorithm: "unknown"}}
	want := []string{"", "unknown"}
	for _, n := range []int64{0, 1023, 1024, 393_344, 393_600, units.MiB - 1, units.GiB + units.GiB/8, 116_433_450_000} {
		p.Layers, want = append(p.Layers, ModelLayer{Algorithm: "eng0", Workspace: &n}), append(want, units.Bytes(n))
	}
	b := openReport(t, func(path string) error { return SaveModel(path, p) })
	got := eval[[]string](b, `[...document.querySelectorAll("tbody td:nth-child(8)")].map((cell) => cell.textContent)`)
	if !slices.Equal(got, want) {
		t.Errorf("the workspaces are %q, want %q", got, want)
	}
	b.filter("workspace<1KiB")
	b.want("#count", "of 2")
}
