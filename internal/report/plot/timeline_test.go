package plot

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/inputtest"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/usererr"
)

// sawtooth is a made-up run of 60 steps in a minute, whose floor rises by leak bytes a step.
func sawtooth(run string, height, leak int64) timeline.Series {
	s := timeline.Series{Track: timeline.Track{Run: run, Name: "Test GPU", TotalBytes: 16 << 30}}
	for i := range int64(240) {
		s.Points = append(s.Points, timeline.Point{TimeMS: float64(250 * i), UsedBytes: 1<<30 + i/4*leak + i%4*height})
	}
	return s
}

func TestTimelineHasEveryRun(t *testing.T) {
	dir := t.TempDir()
	var files []string
	for name, s := range map[string]timeline.Series{"a.csv": sawtooth("steady", 1<<30, 0), "b.jsonl": sawtooth(hostile, 2<<30, 64<<20)} {
		files = append(files, filepath.Join(dir, name))
		w, err := timeline.Create(files[len(files)-1], false)
		must(t, err)
		for _, point := range s.Points {
			must(t, w.Write(timeline.Sample{Point: point, Track: s.Track}))
		}
		must(t, w.Close())
	}
	path := filepath.Join(dir, "timeline.svg")
	_, err := SaveTimelines(path, files, Options{})
	must(t, err)
	svg, err := os.ReadFile(path)
	must(t, err)
	wantText(t, svgText(t, string(svg)), "Memory leak of 3.7", "GiB a minute, in", "Peak 10.69 GiB", "steady Peak 4.00 GiB", "The floor is not rising", "The floor is rising", hostile,
		"Test GPU holds 16.00 GiB", "in seconds", "Evidence: measured")
	if _, err := SaveTimelines(path, files, Options{X: "batch"}); !usererr.IsBad(err) {
		t.Errorf("an x for a timeline gave %v", err)
	}
}

func TestALogsChartSaysWhatWasAssumed(t *testing.T) {
	log := inputtest.File(t, "log.csv", "time,cuda:0-usage,cuda:1-usage\n0,500,600\n1,1024,2048\n")
	series, _, err := timeline.Load(log)
	must(t, err)
	wantText(t, checked(t, timelineChart(rankRuns(series), request{})), "peaks at 2.00 GiB", "log.csv, GPU 1",
		"is read as MiB", "is read as seconds", "another program's log", "!Evidence: measured")
}

func TestTimelineLayout(t *testing.T) {
	var many []timeline.Series
	for i := range 30 {
		many = append(many, sawtooth(fmt.Sprint("run ", i), int64(i)<<20, 0))
	}
	wantText(t, checked(t, timelineChart(rankRuns(many), request{})), "Of 30 runs, the 6 with the highest peaks are named", "run 29", "!run 23")
	wantText(t, checked(t, timelineChart(rankRuns([]timeline.Series{{Points: []timeline.Point{{}}}}), request{scale: "log"})), "peaks at 0 B")
}

// eightCards is a log of an hour, in which each card holds base MiB and gains so many a second.
func eightCards(t *testing.T, name string, base, gain int) string {
	var log strings.Builder
	log.WriteString("time [s], index, memory.used [MiB], memory.total [MiB]\n")
	for second := 0; second < 3600; second += 10 {
		for card := range 8 {
			fmt.Fprintf(&log, "%d, %d, %d, 81559\n", second, card, base+300*card+gain*second)
		}
	}
	return inputtest.File(t, name, log.String())
}

func TestLeaksComeFirstAndEveryRunIsInTheTable(t *testing.T) {
	files := []string{eightCards(t, "high.csv", 70000, 0), eightCards(t, "low.csv", 20000, 5)}
	b := startBrowser(t)
	b.open(func(path string) error { _, err := SaveTimelines(path, files, Options{}); return err })
	b.want("h1", "Memory leaks in 8 of 16 runs, at up to 300.00 MiB a minute")
	b.want("figure", "low.csv, GPU", "!high.csv, GPU")
	b.want("#findings", "low.csv, GPU", "which is a leak")
	rows := b.cells("runs")
	for i, row := range rows {
		if isLeak := slices.Contains(row, "leak"); isLeak != (i < 8) || isLeak != strings.HasPrefix(row[1], "low.csv") {
			t.Errorf("row %d is %q", i, row)
		}
	}
	b.shoot("runs")
	for filter, want := range map[string]string{"peak>0": "of 16", "floor=leak": "of 8", "run=high peak>70GiB": "of 2"} {
		b.filter(filter)
		b.want("#runs .count", want)
	}
}

// BenchmarkJaggedTimelinePNG draws lines that fill the panel. The time should hardly grow with the readings.
func BenchmarkJaggedTimelinePNG(b *testing.B) {
	for _, readings := range []int{1_000, 10_000, 1_000_000} {
		random := rand.New(rand.NewPCG(1, 2))
		var s timeline.Series
		for i := range readings {
			s.Points = append(s.Points, timeline.Point{TimeMS: float64(100 * i), UsedBytes: random.Int64N(80 << 30)})
		}
		b.Run(fmt.Sprint(readings), func(b *testing.B) {
			for b.Loop() {
				must(b, timelineChart(rankRuns([]timeline.Series{s}), request{}).WritePNG(io.Discard))
			}
		})
	}
}
