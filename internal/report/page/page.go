// Package page writes a report as one HTML file that needs no network: findings,
// charts that describe a point on hover, and a table to sort and filter.
// All that it is given stays text.
package page

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"encoding/json"
	"errors"
	"html/template"
	"io"
	"math"
	"strings"

	"github.com/convcliff/convcliff/internal/report/canvas"
)

// A Page is a report. Any part but the title may be empty.
type Page struct {
	Title, Subtitle string
	Findings        []Finding
	// Charts are shown in order. The ID of each spot is a row of the table.
	Charts []*canvas.Canvas
	Table  Table
	Footer []string // paragraphs
}

// A Finding is a sentence in bold, and more after it.
type Finding struct{ Lead, Text string }

// A Table has a cell in each row for each column: a string, a number, or nil for unknown.
type Table struct {
	Title   string   `json:"-"`
	Columns []Column `json:"columns"`
	Rows    [][]any  `json:"rows"`
}

// A Column says how its cells are spelled, and where they are shown.
type Column struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Detail keeps the column out of the table. It shows on hover, and when the row is opened.
	Detail bool `json:"detail"`
}

// A Kind is a column's type.
type Kind string

// The kinds of column.
const (
	Text    Kind = "text"
	Number  Kind = "number"
	Bytes   Kind = "bytes"
	Millis  Kind = "ms"
	Command Kind = "command" // a shell line, shown only when the row is opened, with a button to copy it
)

var (
	//go:embed page.html
	source string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// plainLimit is the most data that a page holds uncompressed, in bytes.
const plainLimit = 1 << 20

// Write writes the whole file.
func (p Page) Write(w io.Writer) error {
	layout, err := template.New("page").Parse(source)
	if err != nil {
		return err
	}
	charts := make([]template.HTML, len(p.Charts))
	for i, c := range p.Charts {
		var svg strings.Builder
		if err := c.WriteSVG(&svg); err != nil {
			return err
		}
		charts[i] = template.HTML(svg.String()) // The canvas escapes its text.
	}
	data, err := p.data()
	if err != nil {
		return err
	}
	digest := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return layout.Execute(w, map[string]any{
		"Page": p, "Charts": charts, "Data": template.JS(data), "Style": template.CSS(style), "Script": template.JS(script),
		// The browser runs our script and style alone, and fetches nothing.
		"Policy": "default-src 'none'; style-src " + digest(style) + "; script-src " + digest(script),
	})
}

// data is JSON that can stand in a script element: the table and the spots, or if they are large, a string of that
// gzipped.
func (p Page) data() ([]byte, error) {
	spots := make([][]float64, len(p.Charts))
	for i, c := range p.Charts {
		spots[i] = make([]float64, 0, 5*len(c.Spots))
		for _, s := range c.Spots {
			for _, n := range [...]float64{s.X, s.Y, s.W, s.H, float64(s.ID)} {
				spots[i] = append(spots[i], math.Round(n*10)/10)
			}
		}
	}
	data, err := json.Marshal(struct {
		Table
		Spots [][]float64 `json:"spots"`
	}{p.Table, spots})
	if err != nil || len(data) <= plainLimit {
		return data, err
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err = zipper.Write(data)
	if err := errors.Join(err, zipper.Close()); err != nil {
		return nil, err
	}
	return json.Marshal(packed.Bytes())
}
