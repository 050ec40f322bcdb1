package sweeps_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/inputtest"
	"github.com/convcliff/convcliff/results"
	"github.com/convcliff/convcliff/sweeps"
)

// runNamed sweeps a file of cases that lack only their input channels, and returns the records and the sweep's ID.
func runNamed(t *testing.T, file, text string, o sweeps.Options) (records []results.Record, id string) {
	t.Helper()
	b := engine.New(engine.Options{Python: "none"})
	defer b.Close()
	spec, err := sweeps.Load(inputtest.File(t, file, text))
	if err != nil {
		t.Fatal(err)
	}
	for key, value := range map[string]string{"torch": "1.13", "cudnn": "none", "device": "a100-80gb", "dtype": "fp16",
		"out_channels": "32", "size": "370x370x250", "kernel": "3", "padding": "1"} {
		if err := spec.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	sweep, err := sweeps.Prepare(t.Context(), b, spec)
	if err != nil {
		t.Fatal(err)
	}
	o.Each = func(r *results.Record, _ bool) { records = append(records, *r) }
	if err := sweep.Run(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	return records, sweep.ID
}

func namesOf(records []results.Record) (names []results.Label) {
	for _, r := range records {
		names = append(names, r.Name)
	}
	return names
}

func TestNamesReachRecordsAsText(t *testing.T) {
	want := []results.Label{"2.10", "2.10", "", "007", "=a, <b>"}
	_, unnamedID := runNamed(t, "plain.csv", "in_channels\n1..2\n3\n4\n5\n", sweeps.Options{})
	for file, text := range map[string]string{
		"a.yaml": "name: net\ncases:\n- {name: 2.10, in_channels: 1..2}\n- {in_channels: 3, name: ~}\n" +
			"- {layer: x, name: 007, in_channels: 4}\n- {name: ['=a', '<b>'], in_channels: 5}\n",
		"a.json": `{"cases": [{"name": 2.10, "in_channels": "1..2"}, {"in_channels": 3, "name": null},
			{"label": "007", "in_channels": 4}, {"name": "=a, <b>", "in_channels": 5}]}`,
		"a.csv":     "name,in_channels\n2.10,1..2\n,3\n007,4\n\"=a, <b>\",5\n",
		"excel.csv": "\ufeffComment;In Channels;Layer \r\nx;1..2;'2.10\r\nx;3;\r\nx;4; 007 \r\nx;5;\"'=a,\n<b>\"\r\n",
	} {
		records, id := runNamed(t, file, text, sweeps.Options{})
		if got := namesOf(records); !slices.Equal(got, want) || id != unnamedID {
			t.Errorf("%s: names %q, and ID %s for %s", file, got, id, unnamedID)
		}
		if axes := results.TableOf(records).Axes(); len(axes) != 1 {
			t.Errorf("%s: axes %v", file, axes)
		}
		records, _ = runNamed(t, file, text, sweeps.Options{Shard: 1, Shards: 2})
		if got := namesOf(records); !slices.Equal(got, []results.Label{"2.10", "007"}) {
			t.Errorf("%s: a shard has the names %q", file, got)
		}
	}
}

func TestRefinedCasesAndCliffsHaveTheName(t *testing.T) {
	records, _ := runNamed(t, "a.csv", "name,in_channels\nstem,32..128:32\n", sweeps.Options{Refine: true})
	if got := slices.Compact(namesOf(records)); len(records) <= 4 || len(got) != 1 || got[0] != "stem" {
		t.Errorf("%d records, named %q", len(records), got)
	}
	if got := results.Cliffs(records)[0].String(); got != "stem: in_channels 62 → 63" {
		t.Errorf("the cliff is %s", got)
	}
}

func TestLayersThatAreOneCaseKeepAllTheirNames(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.jsonl")
	runNamed(t, "a.csv", "name,in_channels\ndown.0,8\nmid,16\nup.0,8\n,4\n", sweeps.Options{File: file})
	// New names do not make it another sweep.
	runNamed(t, "a.csv", "name,in_channels\na,8\nb,16\nc,8\nd,4\n", sweeps.Options{File: file, Resume: true})
	records, _, err := results.Load(file)
	if got := namesOf(records); err != nil || !slices.Equal(got, []results.Label{"down.0, up.0", "mid", ""}) {
		t.Fatalf("names %q, %v", got, err)
	}
	for condition, want := range map[string]int{"name=down.0": 1, "name=UP.0": 1, "name=down": 0, "name=down.*,mid": 2,
		"name!=mid": 2, "name=unknown": 1, "name=*": 2, "name=down.0, up.0 in_channels=8": 1} {
		if kept, err := results.Where(records, condition); len(kept) != want || err != nil {
			t.Errorf("%s keeps %d, %v", condition, len(kept), err)
		}
	}
	kept, _, err := results.Open(results.Reading{Where: []string{"name=down.0"}}, file)
	if err != nil || kept.Len() != 1 {
		t.Errorf("reading only the first name of a case: %v", err)
	}
}

func TestARowOfTotalsIsNoCase(t *testing.T) {
	const sheet = "%s,in_channels,out_channels,size,kernel\na,8,8,16,3\nb,8,16,32,3\n%s,16,24,48,6\n"
	for _, c := range []struct {
		heading, label string
		isTotal        bool
	}{{"name", "Total", true}, {"comment", "TOTALS:", true}, {"", "Grand total", true}, {"name", "total.conv", false}} {
		path := filepath.Join(t.TempDir(), "cases.csv")
		if err := os.WriteFile(path, fmt.Appendf(nil, sheet, c.heading, c.label), 0o600); err != nil {
			t.Fatal(err)
		}
		spec, err := sweeps.Load(path)
		if err == nil {
			_, _, err = spec.Check()
		}
		if (err != nil) != c.isTotal || c.isTotal && !strings.Contains(err.Error(), `csv:4: "`+c.label+`" looks like`) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
