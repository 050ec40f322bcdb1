package doc

import (
	"io"
	"os/exec"
	"strings"
	"testing"
)

const longCommand = "convcliff explain --in-channels 64 --out-channels 32 --size 370x370x250 --kernel 3"

func example() *Document {
	var d Document
	d.Field("Cause", "The buffer <b>takes</b> 12.00 GiB, and `convcliff fit --vary size` finds a size that fits.")
	d.Field("Cure", "")
	t := NewTable("layer", ">peak", "note", "spare")
	t.Shorten, t.Drop = []string{"layer"}, []string{"spare"}
	t.Add("decoder.blocks.12.attention.projection", "at least 2 GiB", "not alive at the peak", "a spare cell")
	d.Section("Layers", t)
	d.Numbered(1, "Look into it.", "It is quick.")
	d.Command(longCommand)
	return &d
}

func TestOneDocumentInEachStyle(t *testing.T) {
	for name, c := range map[string]struct{ got, want string }{
		"pipe": {example().Text(0), "Cause:  The buffer <b>takes</b> 12.00 GiB, and `convcliff fit --vary size` finds a size that fits." + `

Layers
  layer                                             peak  note                   spare
  decoder.blocks.12.attention.projection  at least 2 GiB  not alive at the peak  a spare cell
  1. Look into it.
     It is quick.
     ` + longCommand + "\n"},
		"terminal": {example().Text(60), "Cause:  The buffer <b>takes</b> 12.00 GiB, and\n        `convcliff fit --vary size`" + ` finds a size that fits.

Layers
  layer                               peak  note
  decoder…12…projection     at least 2 GiB  not alive at the
                                             peak
  A wider terminal adds: spare.
  1. Look into it.
     It is quick.
     convcliff explain --in-channels 64 --out-channels 32 \
         --size 370x370x250 --kernel 3
`},
		"markdown": {example().Markdown(), "**Cause:** The buffer &lt;b&gt;takes&lt;/b&gt; 12.00 GiB, and \\`convcliff fit --vary size\\`" + ` finds a size that fits.

### Layers

| layer | peak | note | spare |
| --- | --: | --- | --- |
| decoder.blocks.12.attention.projection | at least 2 GiB | not alive at the peak | a spare cell |

1. Look into it.
   - It is quick.

` + "```sh\n" + longCommand + "\n```\n"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, c.got, c.want)
		}
	}
	page := string(example().HTML())
	for _, want := range []string{"<strong>Cause:</strong> The buffer &lt;b&gt;takes", "<h3>Layers</h3>",
		`<td class="right">at least 2 GiB</td>`, "<li>It is quick.</li>", "<pre>" + longCommand + "</pre>"} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in\n%s", want, page)
		}
	}
}

func TestABrokenCommandHasTheSameWordsForTheShell(t *testing.T) {
	const words = `CUDA=1 model 'net.py:Net(a, "b c")' --loss 'x.sum( )' --bias=false --train --name "it's \" so" a\ b` +
		` --text 'it'\''s  two' --path /a/b -- train.py --fast '#1' -o out # and a comment that is long enough to break`
	run := func(width int) string {
		line := Build(func(d *Document) { d.Command("printf '%s\\n' " + words) }).Text(width)
		out, err := exec.CommandContext(t.Context(), "sh", "-c", line).CombinedOutput()
		if err != nil || width > 0 && !strings.Contains(line, "\\\n") {
			t.Fatalf("%s: %v: %s", line, err, out)
		}
		return string(out)
	}
	for width := 20; width < 100; width += 7 {
		if got := run(width); got != run(0) {
			t.Errorf("in %d columns the shell gets\n%s", width, got)
		}
	}
}

func TestOnlyATerminalOrColumnsLimitsTheWidth(t *testing.T) {
	for columns, want := range map[string]int{"": 0, "wide": 0, "0": 0, "20": 60, "80": 80} {
		t.Setenv("COLUMNS", columns)
		if got := Width(io.Discard); got != want {
			t.Errorf("COLUMNS=%s gives %d, want %d", columns, got, want)
		}
	}
}
