// Package page writes a report as one HTML file that needs no network: findings,
// charts that describe a point on hover, and tables to sort and filter.
// Package plot fills in a [Page], and [Page.Write] puts it through one template, with the style, the scripts and
// the tables' data inline. All that it is given stays text.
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
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/report/doc"
)

// A Page is a report. Any part but the title may be empty, and the parts are shown in this order.
type Page struct {
	Title, Subtitle string
	Leading         []*Table
	Findings        doc.Document
	Charts          []Chart
	// Tables come after the charts. The ID of each chart's spot is a row of the last, or -1 for none.
	Tables []*Table
	Footer []string // paragraphs
}

// A Chart is one chart drawn twice: for a desk's screen and paper, and for a phone.
type Chart struct{ Wide, Narrow *canvas.Canvas }

var (
	//go:embed page.html
	source string
	//go:embed page.css
	style string
	//go:embed filter.js
	filterScript string
	//go:embed table.js
	tableScript string
	//go:embed page.js
	pageScript string
)

// plainLimit is the most data that a page holds uncompressed, in bytes.
const plainLimit = 1 << 20

// Write writes the whole file.
func (p Page) Write(w io.Writer) error {
	plain := func(text string) string { return phrase.Printable(private.Text(text)) }
	layout, err := template.New("page").Funcs(template.FuncMap{"plain": plain, "svg": inlineSVG}).Parse(source)
	if err != nil {
		return err
	}
	data, err := p.data()
	if err != nil {
		return err
	}
	digest := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	script := filterScript + tableScript + pageScript
	return layout.Execute(w, map[string]any{
		"Page": p, "Findings": p.Findings.HTML(),
		"Data": template.JS(data), "Style": template.CSS(style), "Script": template.JS(script),
		// The browser runs our script and style alone, and fetches nothing.
		"Policy": "default-src 'none'; style-src " + digest(style) + "; script-src " + digest(script),
	})
}

func inlineSVG(c *canvas.Canvas) (template.HTML, error) {
	var svg strings.Builder
	err := c.WriteSVG(&svg)
	return template.HTML(svg.String()), err // The canvas escapes its text.
}

// data is JSON that can stand in a script element: the tables and the spots, or if they are large, a string of that
// gzipped.
func (p Page) data() ([]byte, error) {
	spots := [][]float64{}
	for _, c := range p.Charts {
		spots = append(spots, flatten(c.Wide.Spots), flatten(c.Narrow.Spots))
	}
	data, err := json.Marshal(map[string]any{"tables": slices.Concat(p.Leading, p.Tables), "spots": spots})
	if data = private.JSON(data); err != nil || len(data) <= plainLimit {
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

// flatten gives five numbers for each spot: x, y, width, height and row.
func flatten(spots []canvas.Spot) []float64 {
	numbers := make([]float64, 0, 5*len(spots))
	for _, s := range spots {
		for _, n := range [...]float64{s.X, s.Y, s.W, s.H, float64(s.ID)} {
			numbers = append(numbers, math.Round(n*10)/10)
		}
	}
	return numbers
}
