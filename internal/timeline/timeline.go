// Package timeline records a GPU's used memory over time: the sampler, the
// files, and what a run's peak and floor were.
//
// A [Sampler] reads the GPUs and hands each [Sample] to a [Writer]. [Read] turns such a file, or another program's
// log, back into [Series]. The same tally gives the [Summary] of a live run and of a series.
package timeline

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Format is the version of the timeline files that this package reads and writes.
const Format = 1

// Track identifies one GPU during one run.
type Track struct {
	// Run labels the run: a command line, or a case.
	Run string `json:"run"`
	// Started is when the run began, in RFC 3339. It tells runs of one label apart.
	Started string `json:"started"`
	// GPU is NVML's index, as nvidia-smi shows it.
	GPU  int    `json:"gpu"`
	Name string `json:"gpu_name"`
	UUID string `json:"gpu_uuid"`
	// TotalBytes is the most that UsedBytes can reach, or 0 if a file does not say.
	TotalBytes int64 `json:"total_bytes"`
}

// Point is one reading. It holds until the next.
type Point struct {
	// TimeMS counts milliseconds from the start of the run.
	TimeMS float64 `json:"time_ms"`
	// UsedBytes is what all processes have on the GPU, CUDA contexts included.
	UsedBytes int64 `json:"used_bytes"`
}

// Sample is one row of a timeline file.
type Sample struct {
	Point
	Track
}

// Series is one track's points, in order of time. It has at least one.
type Series struct {
	Track
	// File is the name of the file that it was read from.
	File   string
	Points []Point
	// Foreign is true for a log that another program wrote. Assumed has what such a log left open.
	Foreign bool
	Assumed []string
}

// Summary returns the series' peak and floor.
func (s Series) Summary() Summary {
	var t tally
	for _, p := range s.Points {
		t.add(p)
	}
	summary := t.summary(s.Track)
	// Our own files leave out readings that repeat. In a log, few rows are few readings.
	const leastReadings = 20
	if s.Foreign && len(s.Points) < leastReadings {
		summary.Floor, summary.FloorBytes, summary.RiseBytesPerSecond, summary.LevelFromMS = TooShort, 0, 0, 0
	}
	return summary
}

// Labels names each series for a legend: by its run, and where that does not
// tell them apart by its GPU, its file or its start.
func Labels(series []Series) []string {
	labels := make([]string, len(series))
	for i, s := range series {
		labels[i] = s.Run
		if s.Run == "" {
			labels[i] = filepath.Base(s.File)
		}
	}
	for _, detail := range []func(Series) string{
		func(s Series) string { return fmt.Sprintf("GPU %d", s.GPU) },
		func(s Series) string { return ownEnd(s.File, series) },
		func(s Series) string { return s.Started },
	} {
		first, differs := map[string]string{}, map[string]bool{}
		for i, s := range series {
			if seen, again := first[labels[i]]; !again {
				first[labels[i]] = detail(s)
			} else if seen != detail(s) {
				differs[labels[i]] = true
			}
		}
		for i, s := range series {
			if differs[labels[i]] {
				labels[i] = strings.TrimSuffix(labels[i]+", "+detail(s), ", ")
			}
		}
	}
	return labels
}

// ownEnd returns a relative path as it is, and of an absolute one only as much as tells it from the other files.
func ownEnd(path string, series []Series) string {
	if !filepath.IsAbs(path) {
		return path
	}
	parts, end := strings.Split(path, "/"), ""
	for i := len(parts) - 1; i > 0; i-- {
		end = filepath.Join(parts[i], end)
		if !slices.ContainsFunc(series, func(s Series) bool { return s.File != path && strings.HasSuffix(s.File, "/"+end) }) {
			break
		}
	}
	return end
}
