package plot

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "50", "rapid.nofailfile": "true", "rapid.shrinktime": "3s"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// oddRecords draws a grid on some of many keys, with figures of any size, gaps, failures and awkward names.
func oddRecords(t *rapid.T) []results.Record {
	names := rapid.SampledFrom([]string{"x", hostile, strings.Repeat("W", 300), strings.Repeat("long cause ", 90), "名前\x00\n\xff\u202e", ""})
	records := grid(rapid.SampledFrom([]int{1, 2, 5, 30}).Draw(t, "channels"), rapid.SampledFrom([]int{1, 1, 2, 8}).Draw(t, "depths"), nil)
	for _, axis := range [][]string{
		{"cudnn", "9.8.0", "9.10.2", "9.20.0", names.Draw(t, "version")}, {"device", "gpu", names.Draw(t, "device")}, {"dtype", "fp16", "fp32"},
		{"batch", "1", "8", "64", "4096"}, {"out_channels", "1", "2", "3", "4", "5", "6", "100000"},
	} {
		if len(records) < 150 && rapid.IntRange(0, 2).Draw(t, axis[0]) == 0 {
			records = across(records, axis[0], axis[1:]...)
		}
	}
	name, shift, capacity := names.Draw(t, "name"), rapid.IntRange(0, 60).Draw(t, "shift"), rapid.Int64Range(0, 1<<62).Draw(t, "capacity")
	moods := rapid.SliceOfN(rapid.IntRange(0, 9), 1, 7).Draw(t, "moods")
	for i := range records {
		r := &records[i]
		r.Target.CapacityBytes = capacity >> len(r.Target.Device)
		switch moods[i%len(moods)] {
		case 0:
			setWorkspace(r, 0)
		case 1:
			setWorkspace(r, 1<<shift)
		case 2:
			r.WorkspaceBytes, r.PeakIs, r.Algorithm, r.TensorCores = nil, results.PeakAtLeast, "", nil
		case 3:
			r.Status, r.Reason, r.PeakBytes, r.WorkspaceBytes, r.Warnings = results.Crashed, name, nil, nil, []string{name}
		case 4:
			r.Backend, r.Algorithm, r.Rule, r.TensorCores = results.BackendNative, results.Text(name), &results.Rule{ID: name, Text: name}, new(false)
		case 5:
			r.Time = timed(float64(int64(1)<<shift) / 1e6 * float64(i%3))
			r.Plans = []results.Plan{{Pass: conv.Forward, Algorithm: name, Chosen: true, Time: r.Time}, {Pass: conv.Forward, WorkspaceBytes: 1 << shift, Time: timed(1)}}
		case 6:
			r.PeakBytes, r.Plans = new(int64(0)), []results.Plan{{Pass: conv.Forward, Algorithm: name, Notes: []string{name}}}
		case 7:
			r.Status = results.Invalid
		}
	}
	return records
}

func TestNoLabelOverlapsOrIsCutOff(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := oddRecords(t)
		o := Options{
			X:     rapid.SampledFrom([]string{"", "", "", "cudnn", "device", "size", "in_channels"}).Draw(t, "x"),
			Y:     rapid.SampledFrom([]string{"", "", "workspace", "time,peak"}).Draw(t, "y"),
			Scale: rapid.SampledFrom([]string{"", "log", "linear"}).Draw(t, "scale"),
		}
		for _, o.Kind = range append(kinds, "") {
			if c, err := tryDraw(records, o); err == nil {
				checked(t, c)
			} else if !usererr.IsBad(err) {
				t.Fatalf("%+v: %v", o, err)
			}
		}
	})
}

func TestAnyRecordsMakeAReportAndAComparison(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := oddRecords(t)
		if !slices.ContainsFunc(records, func(r results.Record) bool { return r.Status != results.Invalid }) {
			return
		}
		v, err := newView(records)
		must(t, err)
		report, err := v.report(request{})
		must(t, err)
		for _, c := range report.Charts {
			checked(t, c.Wide)
			checked(t, c.Narrow)
		}
		changed := slices.Clone(records)
		for i := range changed {
			if changed[i].Status != results.Invalid && i%3 == 0 {
				setWorkspace(&changed[i], int64(i)<<24)
			}
		}
		whole, err := results.Compare(records, changed)
		must(t, err)
		comparisons := []*results.Comparison{whole}
		for _, key := range []string{"cudnn", "device", "dtype", "batch"} {
			c, err := results.CompareBy(records, key)
			if err == nil {
				comparisons = append(comparisons, c)
			} else if !usererr.IsBad(err) || hasPairBy(records, key) {
				t.Fatalf("by %s: %v", key, err)
			}
		}
		for _, c := range comparisons {
			d, err := newDiff(c)
			isDrawn := func(p results.Pair) bool {
				return p.Before.Status != results.Invalid && p.After.Status != results.Invalid
			}
			if usererr.IsBad(err) && !slices.ContainsFunc(c.Pairs, isDrawn) {
				continue
			}
			must(t, err)
			report, err := d.report(request{title: d.headline()}, nil)
			must(t, err)
			checked(t, report.Charts[0].Wide)
			checked(t, report.Charts[0].Narrow)
		}
	})
}

// hasPairBy reports whether two records differ in one key alone.
func hasPairBy(records []results.Record, key string) bool {
	keys := append(conv.Keys(), "device", "torch", "cudnn", "memory", "workspace_limit", "allocator")
	for i := range records {
		for j := range i {
			differing := slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return records[i].Get(k) == records[j].Get(k) })
			if slices.Equal(differing, []string{key}) {
				return true
			}
		}
	}
	return false
}

func TestARefinedAxisIsLabelledToItsEnd(t *testing.T) {
	var records []results.Record
	for _, channels := range []int64{32, 48, 56, 60, 62, 63, 64, 96, 128} {
		records = append(records, madeUp(channels, 370))
	}
	c, err := tryDraw(records, Options{})
	must(t, err)
	var labels []string
	for _, label := range c.Labels() {
		labels = append(labels, label.Text)
	}
	for _, want := range []string{"40", "80", "120"} {
		if !slices.Contains(labels, want) {
			t.Errorf("no tick at %s among %q", want, labels)
		}
	}
}
