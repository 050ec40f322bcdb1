package plot

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/results"
)

// A browser is Chromium with one tab. Any script error, refusal by the page's policy or fetch fails the test.
type browser struct {
	*testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.DisableGPU, chromedp.WindowSize(1280, 1000), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-back-forward-cache", true), // Back loads the page anew, as it does once a browser has dropped it.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.StartTimeout(2*time.Minute))
	ctx, stop := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	messages := chromedp.Console(ctx)
	b := browser{t, ctx}
	t.Cleanup(func() {
		const last = "the test is over"
		eval[chromedp.Void](b, `console.log("`+last+`")`)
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

// open shows the page that save writes.
func (b browser) open(save func(path string) error) {
	b.Helper()
	path := filepath.Join(b.TempDir(), "report.html")
	must(b, save(path))
	b.do(chromedp.Navigate("file://"+path), chromedp.WaitReady(chromedp.CSS("body.ready")))
	if fetched := eval[[]string](b, `performance.getEntriesByType("resource").map((r) => r.name)`); len(fetched) > 0 {
		b.Errorf("the page fetched %q", fetched)
	}
}

func (b browser) openRecords(records []results.Record) {
	b.Helper()
	b.open(func(path string) error { return Save(path, records, Options{}) })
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

// filter types into the filter of the page's last table.
func (b browser) filter(text string) {
	b.Helper()
	const input = "main > section:last-child input"
	eval[chromedp.Void](b, `document.querySelector("`+input+`").select()`)
	b.do(chromedp.SendKeys(chromedp.CSS(input), text))
}

// script spells a value for JavaScript.
func (b browser) script(value any) string {
	text, err := json.Marshal(value)
	must(b, err)
	return string(text)
}

// cells returns the text of each cell of a table's rows.
func (b browser) cells(table string) [][]string {
	b.Helper()
	return eval[[][]string](b, `[...document.querySelectorAll("#`+table+` tbody tr")].map((row) => [...row.cells].map((cell) => cell.textContent))`)
}

// emulate sets the window's width, the medium ("screen" or "print") and the theme.
func (b browser) emulate(width int64, medium, theme string) {
	b.Helper()
	b.do(chromedp.EmulateViewport(width, 900))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Media: medium, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
	})
	must(b, err)
}

// placeOf scrolls the first chart into view, and returns where in the window a point of it is.
// The point is a JavaScript expression, which may use the chart's svg and spots.
func (b browser) placeOf(point string) (x, y float64) {
	b.Helper()
	at := eval[[2]float64](b, `(async () => {
		const spots = (await readData()).spots[0], svg = document.querySelector("figure svg");
		const centerOf = (box) => [box.x + box.width / 2, box.y + box.height / 2];
		const spotOf = (row) => {
			const [x, y, width, height] = spots.slice(spots.findIndex((n, i) => i % 5 === 4 && n === row) - 4);
			return { x, y, width, height };
		};
		svg.scrollIntoView();
		await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
		const at = new DOMPoint(...`+point+`).matrixTransform(svg.getScreenCTM());
		return [at.x, at.y];
	})()`)
	return at[0], at[1]
}

// hover moves the mouse to the spot of a row in the first chart.
func (b browser) hover(row int) (x, y float64) {
	b.Helper()
	x, y = b.placeOf(fmt.Sprintf("centerOf(spotOf(%d))", row))
	b.do(chromedp.MouseEvent("mouseMoved", x, y), chromedp.WaitVisible(chromedp.CSS("#tip")))
	return x, y
}

// shoot keeps a screenshot, which `go test -artifacts` leaves to be looked at.
func (b browser) shoot(name string) {
	b.Helper()
	image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	must(b, err)
	must(b, os.WriteFile(filepath.Join(b.ArtifactDir(), name+".png"), image, 0o600))
}
