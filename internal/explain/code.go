package explain

import (
	_ "embed" // the Python functions
	"slices"
	"strings"

	"github.com/convcliff/convcliff/python"
)

// slabsCode is the guard's own module, less its first paragraph.
var _, slabsCode, _ = strings.Cut(python.Slabs, "\n\n")

//go:embed splits/channels.py
var channelsCode string

// A pythonModule is the code of some splits: their distinct lines of imports, and their functions.
type pythonModule struct {
	Imports []string
	Body    string
}

// add takes in a file, in which two blank lines follow the imports.
func (m *pythonModule) add(file string) {
	imports, body, _ := strings.Cut(file, "\n\n\n")
	for line := range strings.Lines(imports + "\n") {
		if !slices.Contains(m.Imports, line) {
			m.Imports = append(m.Imports, line)
		}
	}
	m.Body += "\n\n" + body
}

// Functions returns the Python that the remedies call, as one module, or "".
func (e *Explanation) Functions() string {
	var m pythonModule
	for _, r := range e.Remedies {
		if r.Code != "" {
			m.add(r.Code)
		}
	}
	return strings.Join(m.Imports, "") + m.Body
}
