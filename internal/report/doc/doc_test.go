package doc

import (
	"io"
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
  decoder…projection        at least 2 GiB  not alive at the
                                             peak
  1. Look into it.
     It is quick.
     ` + longCommand + "\n"},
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

func TestOnlyATerminalOrColumnsLimitsTheWidth(t *testing.T) {
	for columns, want := range map[string]int{"": 0, "wide": 0, "0": 0, "20": 60, "80": 80} {
		t.Setenv("COLUMNS", columns)
		if got := Width(io.Discard); got != want {
			t.Errorf("COLUMNS=%s gives %d, want %d", columns, got, want)
		}
	}
}
