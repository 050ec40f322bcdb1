package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/python"
)

// The splits' code is our Python package's own modules, each less its first paragraph.
var (
	_, slabsCode, _    = strings.Cut(python.Slabs, "\n\n")
	_, channelsCode, _ = strings.Cut(python.Channels, "\n\n")
)

// Functions returns the Python that the remedies call, as one module, or "".
func (e *Explanation) Functions() string {
	var imports []string
	var bodies string
	for _, r := range e.Remedies {
		if head, body, _ := strings.Cut(r.Code, "\n\n\n"); body != "" { // Two blank lines follow the imports.
			imports = each.WithNew(imports, slices.Collect(strings.Lines(head+"\n"))...)
			bodies += "\n\n" + body
		}
	}
	return strings.Join(imports, "") + bodies
}

// Code is an explanation whose document is a Python module: the remedies' functions, which then need no convcliff.
type Code struct{ *Explanation }

// Document returns the module, which ends with a comment on how to call each function.
func (c Code) Document() *doc.Document {
	text := c.Functions()
	for _, r := range c.Remedies {
		if r.Code != "" {
			text += fmt.Sprintf("\n\n# %s:\n# %s", r.Text, r.How)
		}
	}
	text = cmp.Or(text, "# No remedy for this layer needs a function.")
	return doc.Build(func(d *doc.Document) { d.Code("python", text) })
}

// isAdvice reports whether a remedy's How is a sentence, and not code.
func (r Remedy) isAdvice() bool { return strings.HasSuffix(r.How, ".") }

// statements returns the code of a remedy that is not advice, a statement on each line. It imports its function.
func (r Remedy) statements() string {
	if r.function != "" {
		return "from convcliff import " + r.function + "\n" + r.How
	}
	return strings.ReplaceAll(r.How, "; x = ", "\nx = ")
}
