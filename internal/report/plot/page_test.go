package plot

import (
	"bytes"
	"slices"
	"testing"

	keyboard "github.com/chromedp/cdproto/input"
	cdpage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/results"
)

func TestPageOfASweep(t *testing.T) {
	b := startBrowser(t)
	b.openRecords(planned(t, "channel-cliff", engine.Options{}))
	b.want("#findings", "10 of 82 cases run out of memory.", "in_channels 62 → 63 at torch=1.13.1", "does not call cuDNN", "without tensor cores", "stood in for 8.5.0")
	b.want("#findings", "PyTorch 1.13.1 calls cuDNN's legacy API", "!Not checked", "!in place of 8.5.0")
	b.want("footer", "72 planned")
	b.want("#cliffs tbody", "1 62 → 63 1.13.1 11.99 GiB 114.49 GiB", "2 62 → 63 2.10.0 11.99 GiB 6.06 GiB")
	b.wantReadable("sweep")

	b.hover(31)
	b.want("#tip", "Conv3d(63, 32, 3, padding=1)", "114.49 GiB", "slow_conv_dilated3d", "derived")
	b.shoot("hover")

	// Each of the points that overlap can be opened.
	b.do(chromedp.MouseClickXY(b.hover(30)))
	b.want("dialog[open]", "Conv3d(62, 32, 3, padding=1)", "--torch 1.13.1")
	b.click("dialog nav button:nth-child(2)")
	b.want("dialog[open]", "Conv3d(62, 32, 3, padding=1)", "--torch 2.10.0")
	b.do(chromedp.KeyEvent(kb.Escape))

	b.want("#records .count", "1–82 of 82")
	b.click("#records th.bytes")
	b.want("#records tbody tr", "72 1.13.1 oom")
	b.click("#records th.bytes")
	b.want("#records tbody tr", "63 2.10.0", "6.06 GiB")
	b.filter("status=oom")
	b.click("#records tbody tr")
	b.want("dialog[open]", "(116433450000 bytes)", "convcliff explain --in-channels 63 --out-channels 32 --size 370x370x250", "--torch 1.13.1")
	b.shoot("details")

	// After Back, the filter and the table agree.
	b.do(chromedp.KeyEvent(kb.Escape))
	b.openRecords(grid(3, 1, nil))
	b.do(chromedp.NavigateBack(), chromedp.WaitReady(chromedp.CSS("body.ready")))
	b.want("#records .count", "1–10 of 10")
	if text := eval[string](b, `document.querySelector("#records input").value`); text != "status=oom" {
		t.Errorf("after Back the filter is %q", text)
	}
}

// layoutFaults lists what is cut off or overlaps, with the browser's own fonts.
// Only on a desk's screen may a table scroll sideways.
const layoutFaults = `(() => {
	const faults = [];
	const isCutOff = (node) => node.scrollWidth > node.clientWidth + 1;
	if (isCutOff(document.documentElement)) faults.push("the page is wider than the window");
	if (innerWidth < 1000 && [...document.querySelectorAll(".scroll, td")].some(isCutOff)) faults.push("a table is cut off");
	const charts = [...document.querySelectorAll("figure svg")].filter((svg) => svg.checkVisibility());
	if (charts.length * 2 !== document.querySelectorAll("figure").length) faults.push("a chart is hidden or doubled");
	const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y + 2 < b.y + b.height && b.y + 2 < a.y + a.height;
	for (const svg of charts) {
		if (svg.getBoundingClientRect().right > innerWidth) faults.push("a chart is cut off");
		if (matchMedia("screen").matches && svg.getScreenCTM().a < 0.85) faults.push("a chart is too small to read");
		const labels = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBBox()]);
		labels.forEach(([text, box], i) => {
			const isOutside = box.x < 0 || box.x + box.width > svg.viewBox.baseVal.width;
			if (isOutside || labels.slice(0, i).some(([, other]) => overlap(box, other))) faults.push("the label " + text);
		});
	}
	return faults;
})()`

// wantReadable checks the page on a phone, on A4 paper and on a desk, where it leaves it.
func (b browser) wantReadable(name string) {
	b.Helper()
	const white, black, a4 = "rgb(255, 255, 255)", "rgb(20, 20, 20)", 718
	for _, c := range []struct {
		name, medium, theme, paper string
		width                      int64
	}{
		{"phone", "screen", "dark", black, 390}, {"paper", "print", "dark", white, a4}, {"desk", "screen", "light", white, 1280},
	} {
		b.emulate(c.width, c.medium, c.theme)
		eval[bool](b, `dispatchEvent(new Event(matchMedia("print").matches ? "beforeprint" : "afterprint"))`)
		if faults := eval[[]string](b, layoutFaults); len(faults) > 0 {
			b.Errorf("%s on a %s: %q", name, c.name, faults)
		}
		if paper := eval[string](b, `getComputedStyle(document.body).backgroundColor`); paper != c.paper {
			b.Errorf("%s on a %s: the background is %s", name, c.name, paper)
		}
		b.shoot(name + "-" + c.name)
	}
}

// printed returns how many rows of the records go on paper, and what is said there of the rest.
func (b browser) printed() (rows int, note string) {
	b.Helper()
	eval[bool](b, `dispatchEvent(new Event("beforeprint"))`)
	rows, note = len(b.cells("records")), eval[string](b, `document.querySelector("#records .printed").textContent`)
	eval[bool](b, `dispatchEvent(new Event("afterprint"))`)
	return rows, note
}

func TestPageOfFiftyThousandRecords(t *testing.T) {
	b := startBrowser(t)
	b.openRecords(grid(500, 100, nil))
	b.want("#records .count", "1–100 of 50,000")
	b.hover(49_999)
	b.want("#tip", "Conv3d(531, 32, 3) on 1x531x469x370x250")
	b.click("#records th.bytes")
	b.want("#records tbody tr", "531 469 oom")
	b.click("#records .next")
	b.want("#records .count", "101–200 of 50,000")
	b.filter("algorithm=eng1")
	b.want("#records .count", "1–100 of 3,100")
	if rows, note := b.printed(); rows != 100 || note != "The filter algorithm=eng1 keeps 3,100 of 50,000 rows. The first 100 rows are printed, and 3,000 left out." {
		t.Errorf("%d rows are printed, with %q", rows, note)
	}
	b.want("#cliffs thead", "in_channels size.0")
	for filter, want := range map[string][2]string{
		"size.0=400": {"of 500", "62 → 63 400"}, "size.0=400 in_channels=63": {"of 1", "62 → 63 400"},
		"size.0=400 #>0 cause=eng2 what_changes=peak": {"of 2", "62 → 63 400"}, "in_channels<40": {"of 800", "No row is left"},
	} {
		b.filter(filter)
		b.want("#records .count", want[0])
		b.want("#cliffs", want[1], "!62 → 63 401")
	}
	b.filter("batch=1")
	pdf, err := chromedp.Call(b.ctx, cdpage.PrintToPDF, cdpage.PrintToPDFParams{})
	must(t, err)
	if sheets := bytes.Count(pdf.Data, []byte("/Type /Page\n")); sheets < 2 || sheets > 16 {
		t.Errorf("the page prints as %d sheets", sheets)
	}
	eval[chromedp.Void](b, `document.querySelector("#cliffs").scrollIntoView()`)
	b.shoot("cliffs")
	if nodes := eval[int](b, `document.querySelectorAll("*").length`); nodes > 20_000 {
		t.Errorf("the page has %d elements", nodes)
	}
}

func TestPageByKeyboard(t *testing.T) {
	b := startBrowser(t)
	b.openRecords(grid(150, 1, nil))
	if rows, note := b.printed(); rows != 150 || note != "" {
		t.Errorf("%d rows are printed, with %q", rows, note)
	}
	press := func(keys ...string) {
		for _, key := range keys {
			b.do(chromedp.KeyEvent(key))
		}
	}
	b.do(chromedp.Focus(chromedp.CSS("#records input")))
	press(kb.Tab, kb.Tab, kb.Enter)
	b.want("#records .count", "101–150 of 150")
	b.want("#records :focus", "Next") // It keeps the focus on the last page.

	press(kb.Tab, kb.Enter)
	b.want("#records th[aria-sort=descending]", "in_channels")
	headings := eval[int](b, `document.querySelectorAll("#records th").length`)
	press(slices.Repeat([]string{kb.Tab}, headings)...)
	b.want("tr:focus", "181 oom")
	press(kb.End, kb.ArrowUp)
	b.want("tr:focus", "83 oom")
	eval[chromedp.Void](b, `document.activeElement.parentNode.children[60].focus({ preventScroll: true })`)
	press(kb.ArrowUp) // That row is above those in view.
	b.want("tr:focus", "122 oom")
	if !eval[bool](b, `document.activeElement.getBoundingClientRect().top >= document.querySelector("#records thead").getBoundingClientRect().bottom`) {
		t.Error("the row that has the focus is under the heading")
	}
	if outline := eval[string](b, `getComputedStyle(document.activeElement).outline`); outline != "rgb(0, 99, 160) solid 3px" {
		t.Errorf("the focus is shown by %s", outline)
	}
	// A keyboard sends Enter and its text as one event, which KeyEvent would part.
	_, err := chromedp.Call(b.ctx, keyboard.DispatchKeyEvent, keyboard.DispatchKeyEventParams{Type: keyboard.DispatchKeyEventTypeKeyDown, Key: "Enter", Text: kb.Enter})
	must(t, err)
	b.want("dialog[open]", "Conv3d(122, 32, 3)")
	press(kb.Escape)
	b.want("tr:focus", "122 oom")
}

func TestPageKeepsNamesAsText(t *testing.T) {
	before := grid(5, 1, func(r *results.Record) {
		r.Name = hostile
		r.Target.Device, r.Algorithm, r.Warnings, r.Rule = hostile, hostile, []string{hostile}, &results.Rule{Text: hostile}
	})
	after := across(before, "cudnn", hostile)
	setWorkspace(&after[0], 1<<35)
	c, err := results.Compare(before, after)
	must(t, err)
	b := startBrowser(t)
	b.open(func(path string) error { return SaveComparison(path, c, Options{}) })
	b.want("h1", "1 of 5 cases gets worse")
	b.hover(1)
	b.want("#tip", hostile, "change worse", "what changes peak")
	b.filter("<img src=x>=1")
	b.click("#records tbody tr")
	for _, selector := range []string{"header", "#findings", "#regressions", "#records tbody", "footer", "dialog[open]"} {
		b.want(selector, hostile)
	}
	if counts := eval[[2]int](b, `[document.images.length, document.scripts.length]`); counts != [2]int{0, 2} {
		t.Errorf("images and scripts: %v", counts)
	}
}

func TestPageOfAModel(t *testing.T) {
	p := spikyModel(5000)
	wide := ModelLayer{
		Name: "up.0.attentions.0.transformer_blocks.0.resample.conv", What: `Conv3d(384, 384, 3, padding_mode="replicate")`, Input: "2x384x160x160x160 fp32",
		Algorithm: "slow_conv_dilated3d", Output: 1000 << 20, Held: 1000 << 20, AtPeak: 1000 << 20, Cliff: "near",
	}
	p.Layers = append(p.Layers, slices.Repeat([]ModelLayer{wide}, 110)...)
	p.Layers = append(p.Layers, ModelLayer{Name: "up.1.conv", Failure: "out of memory", AtPeak: 11 << 30, Cliff: "on", Record: new(madeUp(63, 370))})
	// The failure shares its column of pixels with the higher spike.
	const failure = 5000/3 - 1
	p.Owners[failure] = len(p.Layers) - 1
	p.Marks = slices.Insert(p.Marks, 0, ModelMark{Point: failure, Alarm: true, Headline: "It fails"})
	const code = "if x < 1:\n    model.half()"
	p.Findings.Code("python", code)
	b := startBrowser(t)
	b.open(func(path string) error { return SaveModel(path, p) })
	b.want("#layers tr.alarm", "up.1.conv out of memory")
	b.wantReadable("model")
	if got := eval[string](b, `document.querySelector("#findings .code:has(button) pre").innerText`); got != code {
		t.Errorf("the remedy's code is %q", got)
	}

	b.do(chromedp.MouseClickXY(b.placeOf(`centerOf([...svg.querySelectorAll("text")].find((text) => text.textContent === "1").getBBox())`)))
	b.want("dialog[open]", "up.1.conv", "out of memory")
	b.do(chromedp.KeyEvent(kb.Escape))

	hint := eval[string](b, `document.querySelector("#layers input").placeholder.replace("Filter: ", "")`)
	for filter, want := range map[string]string{hint: "of 1", "peak>10GiB": "of 1", "in_channels=63": "of 1", "layer=up": "of 111", "layer=up.0": "of 110",
		"what=replicate": "of 110", "failure=out of memory": "of 1", "input=2x384x160x160x160 fp32": "of 110", "name=up.1.*": "of 1"} {
		b.filter(filter)
		b.want("#layers .count", want, "!of 113")
	}
}
