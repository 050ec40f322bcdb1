package plot

import (
	"fmt"
	"os"
	"path/filepath"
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
	wantText(t, svgText(t, string(svg)), "peaks at 10.69 GiB", "steady Peak 4.00 GiB", "The floor is not rising", "The floor is rising", hostile,
		"Test GPU holds 16.00 GiB", "in seconds", "Evidence: measured")
	if _, err := SaveTimelines(path, files, Options{X: "batch"}); !usererr.IsBad(err) {
		t.Errorf("an x for a timeline gave %v", err)
	}
}

func TestALogsChartSaysWhatWasAssumed(t *testing.T) {
	log := inputtest.File(t, "log.csv", "time,cuda:0-usage,cuda:1-usage\n0,500,600\n1,1024,2048\n")
	series, _, err := timeline.Load(log)
	must(t, err)
	wantText(t, checked(t, timelineChart(series, request{})), "peaks at 2.00 GiB", "log.csv, GPU 1",
		"is read as MiB", "is read as seconds", "another program's log", "!Evidence: measured")
}

func TestTimelineLayout(t *testing.T) {
	var many []timeline.Series
	for i := range 30 {
		many = append(many, sawtooth(fmt.Sprint("run ", i), int64(i)<<20, 0))
	}
	wantText(t, checked(t, timelineChart(many, request{})), "Of 30 runs, the 6 with the highest peaks are named", "run 29", "!run 23")
	wantText(t, checked(t, timelineChart([]timeline.Series{{Points: []timeline.Point{{}}}}, request{scale: "log"})), "peaks at 0 B")
}
