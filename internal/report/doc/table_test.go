package doc

import (
	"io"
	"strings"
	"testing"
)

func TestCellsStayText(t *testing.T) {
	table := &Table{Columns: []Column{{Name: "in_channels"}, {Name: "n", Right: true}}}
	table.Add("=SUM(A1)", "-12")
	table.Add("<b>|[x](y) _z_\x1b", "3")
	asCSV := func(w io.Writer) error {
		out := NewCSV(w, "in_channels", "n")
		for _, row := range table.Rows {
			out.Add(row...)
		}
		return out.Flush()
	}
	var d Document
	d.Table(table)
	asMarkdown := func(w io.Writer) error { return d.Write(w, Markdown) }
	for name, c := range map[string]struct {
		write func(io.Writer) error
		want  string
	}{
		"text":     {func(w io.Writer) error { return d.Write(w, Terminal) }, "in_channels        n\n=SUM(A1)         -12\n<b>|[x](y) _z_     3\n"},
		"csv":      {asCSV, "in_channels,n\n'=SUM(A1),-12\n<b>|[x](y) _z_ ,3\n"},
		"markdown": {asMarkdown, "| in_channels | n |\n| --- | --: |\n| =SUM(A1) | -12 |\n| &lt;b&gt;\\|\\[x\\](y) \\_z\\_  | 3 |\n"},
	} {
		var got strings.Builder
		if err := c.write(&got); err != nil || got.String() != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, &got, c.want)
		}
	}
}
