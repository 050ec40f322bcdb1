// Package realgpu holds convcliff to figures that others measured on real GPUs. It has only tests.
// testdata/README.md gives the sources.
//
// With -v, each test logs every miss, and a Markdown row for each source and
// card: | source | card | rows | exact | median error | worst error |
package realgpu

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	os.Setenv("CONVCLIFF_CACHE", testenv.Cache()) //nolint:errcheck // The name is valid.
	os.Exit(m.Run())
}

// A row is one measurement, by the names of its file's columns.
type row map[string]string

func readRows(t *testing.T, name string) (rows []row) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	lines, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil || len(lines) < 2 {
		t.Fatalf("%s has %d lines: %v", name, len(lines), err)
	}
	for _, line := range lines[1:] {
		r := row{}
		for i, column := range lines[0] {
			r[column] = line[i]
		}
		rows = append(rows, r)
	}
	return rows
}

// groupBy splits rows into those that agree in the columns, in the order of their first rows.
func groupBy(rows []row, columns ...string) (groups [][]row) {
	indexes := map[string]int{}
	for _, r := range rows {
		key := ""
		for _, column := range columns {
			key += r[column] + ","
		}
		if _, known := indexes[key]; !known {
			indexes[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[indexes[key]] = append(groups[indexes[key]], r)
	}
	return groups
}

// A score holds each row's error, as a share of the real peak and without its sign.
type score []float64

// add compares a peak with a row's, and logs a miss.
func (s *score) add(t *testing.T, r row, peak int64) {
	t.Helper()
	measured, err := strconv.ParseInt(r["peak_bytes"], 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	share := float64(peak-measured) / float64(measured)
	*s = append(*s, math.Abs(share))
	if peak != measured {
		t.Logf("off by %+d B (%+.2f%%): %v", peak-measured, 100*share, r)
	}
}

func (s score) exact() (count int) {
	for _, share := range s {
		if share == 0 {
			count++
		}
	}
	return count
}

func (s score) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s score) log(t *testing.T, source, card string) {
	t.Helper()
	t.Logf("| %s | %s | %d | %d | %.2f%% | %.2f%% |", source, card, len(s), s.exact(), 100*s.median(), 100*slices.Max(s))
}

// traceRows runs a network of nets.py twice on each row's input, as `model --steps 2` does.
func traceRows(t *testing.T, network string, target engine.Spec, dtype conv.DType, rows []row) (s score) {
	t.Helper()
	var log bytes.Buffer
	b := engine.New(engine.Options{Python: testenv.Python(t, "2.10"), Log: &log, Jobs: 1})
	defer b.Close()
	subject := trace.Subject{Model: &trace.Name{Source: "testdata/nets.py", Expression: network}}
	tracer, err := model.Open(t.Context(), b, target, subject, "")
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	defer tracer.Close()
	for _, r := range rows {
		input, err := trace.ParseTensor(r["input"])
		if err != nil {
			t.Fatal(err)
		}
		report, err := tracer.Run(t.Context(), trace.Request{Inputs: []trace.Tensor{input}, DType: dtype, Steps: 2})
		if err != nil {
			t.Fatalf("%v: %v", r, err)
		}
		s.add(t, r, report.PeakBytes)
	}
	return s
}

func TestSmallCNN(t *testing.T) {
	t.Parallel()
	leastExact := map[string]float64{"t4": 0.9, "rtx-3090": 0.9}
	for _, rows := range groupBy(readRows(t, "small-cnn.csv"), "device", "torch", "cudnn", "batch_norm") {
		first := rows[0]
		card := first["device"]
		t.Run(card, func(t *testing.T) {
			t.Parallel()
			library := testenv.CuDNN(t, strings.TrimSuffix(first["cudnn"], ".0"))
			network := "small_cnn()"
			if first["batch_norm"] == "true" {
				network = "small_cnn(batch_norm=True)"
			}
			s := traceRows(t, network, engine.Spec{Device: card, Torch: first["torch"], CuDNN: library}, "", rows)
			s.log(t, "A small CNN", card)
			if float64(s.exact()) < leastExact[card]*float64(len(s)) || s.median() >= 0.005 {
				t.Errorf("%d of %d rows are exact, and the median error is %.2f%%", s.exact(), len(s), 100*s.median())
			}
		})
	}
}

func TestClassifiers(t *testing.T) {
	t.Parallel()
	library := testenv.CuDNN(t, "9.10.2")
	cards := groupBy(readRows(t, "classifiers.csv"), "device")
	scores := make([]score, len(cards))
	t.Run("cards", func(t *testing.T) { // This returns when all of them are done.
		for i, onCard := range cards {
			target := engine.Spec{Device: onCard[0]["device"], Torch: "2.6", CuDNN: library}
			t.Run(target.Device, func(t *testing.T) {
				t.Parallel()
				for _, rows := range groupBy(onCard, "model") {
					network := fmt.Sprintf("classifier(%q)", rows[0]["model"])
					scores[i] = append(scores[i], traceRows(t, network, target, conv.FP16, rows)...)
				}
				scores[i].log(t, "Image classifiers", target.Device)
			})
		}
	})
	all := slices.Concat(scores...)
	if len(all) > 0 && all.median() >= 0.005 {
		t.Errorf("the median error is %.2f%%", 100*all.median())
	}
}
