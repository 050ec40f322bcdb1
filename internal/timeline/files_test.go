package timeline

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/usererr"
)

var (
	first  = Track{`python "a, b".py é`, "2026-01-02T03:04:05.000Z", 0, "Card", "GPU-a", 1 << 36}
	second = Track{first.Run, first.Started, 1, "Card", "GPU-b", 1 << 36}
)

func written(t *testing.T, asCSV bool, samples ...Sample) string {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out, asCSV)
	for _, s := range samples {
		if err := w.Write(s); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func kindOf(text string) input.Kind { return input.NewReader(strings.NewReader(text), "f").Kind() }

func TestRoundTripJoinedAndCut(t *testing.T) {
	again := first
	again.Started = "2026-01-03T00:00:00.000Z"
	want := []Series{
		{Track: first, File: "f", Points: []Point{{0, 0}, {1.025, 50 << 30}}},
		{Track: second, File: "f", Points: []Point{{0, 7}}},
		{Track: again, File: "f", Points: []Point{{0, 9}}},
	}
	for _, asCSV := range []bool{false, true} {
		text := written(t, asCSV, Sample{Point{0, 0}, first}, Sample{Point{0, 7}, second}, Sample{Point{1.025, 50 << 30}, first}) +
			written(t, asCSV, Sample{Point{0, 9}, again})
		for _, text := range []string{text, strings.TrimSpace(text), strings.ReplaceAll(text, "\n", "\r"), "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n\r\n")} {
			got, warnings, err := Read(strings.NewReader(text), "f")
			if diff := cmp.Diff(want, got); diff != "" || warnings != nil || err != nil || kindOf(text) != input.Timeline {
				t.Errorf("%s\n%s%q, %v", text, diff, warnings, err)
			}
		}
		// Wherever a killed writer stops in its last row, no false sample or series comes of it.
		for end := strings.LastIndexByte(text[:len(text)-1], '\n') + 2; end < len(text)-1; end++ {
			got, warnings, err := Read(strings.NewReader(text[:end]), "f")
			if !cmp.Equal(want[:2], got) || len(warnings) != 1 || err != nil {
				t.Fatalf("cut to %q: %v, %q, %v", text[end-20:end], got, warnings, err)
			}
		}
	}
	if got := Labels(want); !slices.Equal(got, []string{first.Run + ", GPU 0, " + first.Started, first.Run + ", GPU 1", first.Run + ", GPU 0, " + again.Started}) {
		t.Errorf("labels %q", got)
	}
}

func TestSpreadsheetsCSV(t *testing.T) {
	got, _, err := Read(strings.NewReader("My run\n;;\nUsed Bytes;note;Time_ms\n20;x;1,5\n10;;0\n"), "f")
	if err != nil || !slices.Equal(got[0].Points, []Point{{0, 10}, {1.5, 20}}) {
		t.Errorf("%v, %v", got, err)
	}
}

func TestBadFiles(t *testing.T) {
	const header = "time_ms,used_bytes\n"
	for text, want := range map[string]string{
		"":                      "no samples",
		header:                  "no samples",
		header + "1,x\n2,3\n":   `f:2: used_bytes cannot be "x"`,
		header + "NaN,1\n":      "time_ms cannot be",
		header + "1,-1\n":       "used_bytes cannot be",
		header + "1,8.59E+10\n": "a spreadsheet has rounded",
		header + "1,5,100\n":    "3 cells",
		`{"time_ms":1}` + "\n":  "f:1: used_bytes is missing",
		`{"format":2}` + "\n":   "update convcliff",
		"{\n":                   "not one whole JSON object",
		`[{"time_ms":1}]`:       "JSON array",
		`{"time_ms":1,"used_bytes":9,"total_bytes":8}`: "more than total_bytes",
		"# a note\n" + `{"time_ms":1,"used_bytes":9}`:  "f:1: this line is not one whole JSON object",
	} {
		if _, _, err := Read(strings.NewReader(text), "f"); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestALineOfJSONTakesNothingFromTheOneBefore(t *testing.T) {
	const start = `{"time_ms":1,"used_bytes":5,"gpu":1,"run":"a\u0062"}` + "\n"
	series, _, err := Read(strings.NewReader(start+`{"used_bytes":1,"time_ms":5,"run":null,"x":{"gpu":[1]}}`+"\n"), "f")
	if err != nil || len(series) != 2 || series[0].Track != (Track{Run: "ab", GPU: 1}) || series[1].Track != (Track{}) ||
		series[1].Points[0] != (Point{TimeMS: 5, UsedBytes: 1}) {
		t.Errorf("got %+v, %v", series, err)
	}
	for _, line := range []string{`{"time_ms":1}`, `{"time_ms":1,"used_bytes":5} 1`, `{"time_ms":1,"used_bytes":5`, `{"time_ms"}`, `[1]`} {
		if _, _, err := Read(strings.NewReader(start+line+"\n"), "f"); !usererr.IsBad(err) {
			t.Errorf("%s gives %v", line, err)
		}
	}
}

func BenchmarkReadJSON(b *testing.B) {
	var text bytes.Buffer
	w := NewWriter(&text, false)
	for i := range 100_000 {
		_ = w.Write(Sample{Point{TimeMS: float64(i), UsedBytes: int64(i) << 10}, first}) // A buffer takes all.
	}
	_ = w.Close()
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if _, _, err := Read(bytes.NewReader(text.Bytes()), "f"); err != nil {
			b.Fatal(err)
		}
	}
}

func TestResultsAreNoTimeline(t *testing.T) {
	for _, text := range []string{"", `{"format":1,"case":{},"peak_bytes":1,"time":{"median_ms":2}}`, "in_channels,peak_bytes,time_ms\n"} {
		if kindOf(text) == input.Timeline {
			t.Errorf("%q is taken for one", text)
		}
	}
}

func TestAKilledRunKeepsItsTimeline(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.CSV")
	synctest.Test(t, func(t *testing.T) {
		w, err := Create(path, false)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = w.Close() }()
		_ = w.Write(Sample{Point{0, 5}, first})
		time.Sleep(1001 * time.Millisecond)
		if text, _ := os.ReadFile(path); input.KindOf(path) != input.Timeline || !bytes.Contains(text, []byte("\n1,0,5,")) {
			t.Errorf("after a second the file holds %q", text)
		}
	})
}
