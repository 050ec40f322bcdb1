package plot

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/report/canvas"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/results"
	"github.com/convcliff/convcliff/sweeps"
)

// hostile is a name that would be markup, a script or a formula if it were not kept as text.
const hostile = `=1+1</text></script><img src=x onerror="document.title='run'">&amp;<!--`

// planned runs a preset, or with "" only the settings, on real cuDNN 9.10.2 unless they name another.
func planned(t *testing.T, preset string, options engine.Options, settings ...string) (records []results.Record) {
	t.Helper()
	testenv.CuDNN(t, "9.10.2")
	spec, err := new(sweeps.Spec), error(nil)
	if preset != "" {
		spec, err = sweeps.Preset(preset)
	}
	must(t, err)
	for _, setting := range settings {
		key, values, _ := strings.Cut(setting, "=")
		must(t, spec.Set(key, values))
	}
	options.Python = "none"
	b := engine.New(options)
	defer b.Close()
	sweep, err := sweeps.Prepare(t.Context(), b, spec)
	must(t, err)
	must(t, sweep.Run(t.Context(), sweeps.Options{Each: func(r *results.Record, _ bool) { records = append(records, *r) }}))
	return records
}

// madeUp returns a record of the U-Net layer with invented figures: a workspace that grows twentyfold from 63 channels.
func madeUp(channels, depth int64) results.Record {
	c := conv.New(channels, 32, conv.Shape{depth, 370, 250}, conv.Shape{3})
	c.DType = conv.FP16
	r := results.Record{
		Format: results.Format, Case: c, Evidence: results.Planned, Status: results.OK, Backend: results.BackendCuDNN,
		Target: results.Target{Device: "test-gpu", Torch: "2.10.0", CuDNN: "9.10.2", CapacityBytes: 80 << 30},
		Env:    results.Env{CuDNNLoaded: "9.10.2", Convcliff: "0.0.0"}, Algorithm: "eng1{k2=2}", TensorCores: new(true), PeakIs: results.PeakComputed,
	}
	scratch := c.InputBytes()
	if channels >= 63 {
		scratch, r.Algorithm = 20*scratch, "eng2"
	}
	setWorkspace(&r, scratch)
	return r
}

func setWorkspace(r *results.Record, bytes int64) {
	r.WorkspaceBytes, r.PeakBytes, r.Status, r.Reason = &bytes, new(r.Case.TensorBytes()+bytes), results.OK, ""
	r.Allocations = []results.Allocation{
		{Name: "input", Kind: "input", Bytes: new(r.Case.InputBytes())}, {Name: "output", Kind: "output", Bytes: new(r.Case.OutputBytes())},
		{Name: "workspace", Kind: "workspace", Bytes: &bytes},
	}
	if *r.PeakBytes > r.Target.CapacityBytes {
		r.Status, r.Reason = results.OOM, "the workspace does not fit"
	}
}

// grid returns made-up records from 32 channels up, at each of some depths, after edit has had each.
func grid(channels, depths int, edit func(*results.Record)) (records []results.Record) {
	for depth := range depths {
		for c := range channels {
			records = append(records, madeUp(int64(32+c), int64(370+depth)))
			if edit != nil {
				edit(&records[len(records)-1])
			}
		}
	}
	return records
}

func timed(ms float64) *results.Time {
	t := &results.Time{MedianMS: ms}
	for i := range 10 {
		t.SamplesMS = append(t.SamplesMS, ms*(0.9955+0.001*float64(i)))
	}
	return t
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func tryDraw(records []results.Record, o Options) (*canvas.Canvas, error) {
	v, err := newView(records)
	if err != nil {
		return nil, err
	}
	r, err := v.request(o)
	if err != nil {
		return nil, err
	}
	return v.draw(r)
}

// drawn returns the text of a chart, whose layout it checks.
func drawn(t *testing.T, records []results.Record, o Options) string {
	t.Helper()
	c, err := tryDraw(records, o)
	must(t, err)
	return checked(t, c)
}

// checked fails if a label overlaps another or leaves the canvas, or if the SVG
// holds anything but our own elements. It returns the SVG's text.
func checked(t failer, c *canvas.Canvas) string {
	t.Helper()
	labels := c.Labels()
	for i, a := range labels {
		if !canvas.Rect(0, 0, c.W, c.H).Holds(a.Box) {
			t.Fatalf("%q at %v leaves the canvas", a.Text, a.Box)
		}
		for _, b := range labels[:i] {
			if a.Overlaps(b.Box) {
				t.Fatalf("%q at %v overlaps %q at %v", a.Text, a.Box, b.Text, b.Box)
			}
		}
	}
	var svg strings.Builder
	must(t, c.WriteSVG(&svg))
	return svgText(t, svg.String())
}

func svgText(t failer, svg string) string {
	t.Helper()
	var text []string
	for decoder := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return strings.Join(text, " ")
		}
		must(t, err)
		switch token := token.(type) {
		case xml.StartElement:
			if attributes := fmt.Sprint(token.Attr); !slices.Contains([]string{"svg", "rect", "path", "circle", "text"}, token.Name.Local) ||
				strings.Contains(attributes, "NaN") || strings.Contains(attributes, "Inf") {
				t.Fatalf("unexpected element %v", token)
			}
		case xml.CharData:
			text = append(text, strings.Fields(string(token))...)
		}
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == negated {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
