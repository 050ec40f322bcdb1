package sweeps_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
	"github.com/convcliff/convcliff/sweeps"
)

func Example() {
	b := engine.New(engine.Options{})
	defer b.Close()
	spec, err := sweeps.Preset("channel-cliff")
	if err != nil {
		log.Panic(err)
	}
	for key, values := range map[string]string{"torch": "1.13", "cudnn": "none", "in_channels": "32..128:32"} {
		if err := spec.Set(key, values); err != nil {
			log.Panic(err)
		}
	}
	sweep, err := sweeps.Prepare(context.Background(), b, spec)
	if err != nil {
		log.Panic(err)
	}
	var records []results.Record
	keep := func(r *results.Record, _ bool) { records = append(records, *r) }
	if err := sweep.Run(context.Background(), sweeps.Options{Refine: true, Each: keep}); err != nil {
		log.Panic(err)
	}
	fmt.Println(results.Cliffs(records)[0])
	// Output: in_channels 62 → 63
}

// prepared returns the channel-cliff preset under PyTorch 1.13's rules alone, with more settings.
func prepared(t *testing.T, settings string) *sweeps.Sweep {
	t.Helper()
	b := engine.New(engine.Options{Python: "none"})
	t.Cleanup(b.Close)
	spec, err := sweeps.Preset("channel-cliff")
	for pair := range strings.FieldsSeq("torch=1.13 cudnn=none " + settings) {
		if key, value, _ := strings.Cut(pair, "="); err == nil {
			err = spec.Set(key, value)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	sweep, err := sweeps.Prepare(t.Context(), b, spec)
	if err != nil {
		t.Fatal(err)
	}
	return sweep
}

// runOver runs a sweep into a file that holds some text, and returns what it then holds.
func runOver(t *testing.T, sweep *sweeps.Sweep, o sweeps.Options, before []byte) ([]byte, error) {
	t.Helper()
	o.File = filepath.Join(t.TempDir(), "out.jsonl")
	if err := os.WriteFile(o.File, before, 0o644); err != nil {
		t.Fatal(err)
	}
	runErr := sweep.Run(t.Context(), o)
	after, err := os.ReadFile(o.File)
	if err != nil {
		t.Fatal(err)
	}
	return after, runErr
}

func TestResumingFromAnyByteGivesTheSameFile(t *testing.T) {
	sweep := prepared(t, "in_channels=32..96:32")
	for _, o := range []sweeps.Options{{Resume: true}, {Resume: true, Refine: true}, {Resume: true, Shard: 1, Shards: 2}} {
		whole, err := runOver(t, sweep, o, nil)
		if err != nil {
			t.Fatal(err)
		}
		cuts := []int{1, 5, 11, len(whole)}
		for i, b := range whole {
			if b == '\n' {
				cuts = append(cuts, i-300, i-1, i, i+1, min(i+2, len(whole)))
			}
		}
		for _, cut := range cuts {
			for _, tail := range []string{"", "\x00\x00\x00"} { // A file system may leave zeros after a power cut.
				if got, err := runOver(t, sweep, o, slices.Concat(whole[:cut], []byte(tail))); err != nil || !bytes.Equal(got, whole) {
					t.Fatalf("%+v, cut at %d of %d, with %q: %d bytes, %v", o, cut, len(whole), tail, len(got), err)
				}
			}
		}
	}
}

func TestAFileThatIsNotOursIsLeftAlone(t *testing.T) {
	sweep := prepared(t, "")
	made := func(settings string, o sweeps.Options) string {
		text, _ := runOver(t, prepared(t, settings), o, nil)
		return string(text) + `{"format":1,"ca`
	}
	resume := sweeps.Options{Resume: true}
	for _, c := range []struct {
		o          sweeps.Options
		text, want string
	}{
		{sweeps.Options{}, "notes", "exists"},
		{resume, "notes", "not a results file"},
		{resume, `{"format":2}`, "format 2"},
		{resume, made("in_channels=32..71", resume), "another sweep"},
		{resume, made("device=a100-40gb", resume), "another target (a100-40gb"},
		{sweeps.Options{Resume: true, Shards: 2}, made("", sweeps.Options{Shard: 1, Shards: 2}), "holds shard 1/2, not 0/2"},
	} {
		if after, err := runOver(t, sweep, c.o, []byte(c.text)); !usererr.IsBad(err) || !strings.Contains(err.Error(), c.want) || string(after) != c.text {
			t.Errorf("want %q; got %v, and %d bytes from %d", c.want, err, len(after), len(c.text))
		}
	}
}

func TestASweepIsResumedOnlyUnderItsOwnVariables(t *testing.T) {
	resume := sweeps.Options{Resume: true}
	under := func(value string, text []byte) ([]byte, error) {
		t.Setenv("NVIDIA_TF32_OVERRIDE", value)
		return runOver(t, prepared(t, ""), resume, text)
	}
	usual, _ := under("", nil)
	strict, _ := under("0", nil)
	if _, err := under("0", usual); !usererr.IsBad(err) || !strings.Contains(err.Error(), "(none in the file)") {
		t.Errorf("with a new variable: %v", err)
	}
	if _, err := under("", strict); !usererr.IsBad(err) || !strings.Contains(err.Error(), "NVIDIA_TF32_OVERRIDE=0") {
		t.Errorf("without the file's variable: %v", err)
	}
	if _, err := under("1", usual); err != nil {
		t.Errorf("with a value that changes nothing: %v", err)
	}
}

func TestTheOldResultsStayUntilTheNewAreWhole(t *testing.T) {
	sweep, dir := prepared(t, ""), t.TempDir()
	o := sweeps.Options{File: filepath.Join(dir, "out.jsonl"), Overwrite: true}
	want, _ := runOver(t, sweep, o, nil)
	if err := os.WriteFile(o.File, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	o.Each = func(*results.Record, bool) {
		if text, _ := os.ReadFile(o.File); string(text) != "old" {
			t.Fatalf("while the sweep runs, the file holds %.20q", text)
		}
	}
	err := sweep.Run(t.Context(), o)
	got, _ := os.ReadFile(o.File)
	files, _ := os.ReadDir(dir)
	if info, _ := os.Stat(o.File); err != nil || string(got) != string(want) || len(files) != 1 || info.Mode().Perm() != 0o600 {
		t.Errorf("%v; %d bytes for %d, with %v, in %v", err, len(got), len(want), info.Mode(), files)
	}
}

func TestTwoSweepsCannotWriteOneFile(t *testing.T) {
	sweep, file := prepared(t, "in_channels=32"), filepath.Join(t.TempDir(), "out.jsonl")
	var second error
	err := sweep.Run(t.Context(), sweeps.Options{File: file, Each: func(*results.Record, bool) {
		second = sweep.Run(t.Context(), sweeps.Options{File: file, Overwrite: true})
	}})
	if records, _, _ := results.Load(file); err != nil || len(records) != 1 || second == nil || !strings.Contains(second.Error(), "another sweep is writing") {
		t.Errorf("%d records, %v; the second sweep: %v", len(records), err, second)
	}
}

func TestShardsAreEvenAndWhole(t *testing.T) {
	sweep := prepared(t, "")
	var indices []int
	for shard := range 7 {
		before := len(indices)
		o := sweeps.Options{Shard: shard, Shards: 7, Each: func(r *results.Record, _ bool) {
			if indices = append(indices, r.Sweep.Index); int(r.Case.InChannels) != 32+r.Sweep.Index {
				t.Errorf("case %d is %v", r.Sweep.Index, r.Case)
			}
		}}
		if err := sweep.Run(t.Context(), o); err != nil || len(indices)-before != sweep.Cases(o) || sweep.Cases(o) < 5 || sweep.Cases(o) > 6 {
			t.Errorf("shard %d has %d cases: %v", shard, len(indices)-before, err)
		}
	}
	if slices.Sort(indices); len(indices) != 41 || len(slices.Compact(indices)) != 41 {
		t.Errorf("indices %v", indices)
	}
}

// Files of released versions are resumed by their ID, so this one must not change.
func TestTheIDIsStableAndIgnoresSpelling(t *testing.T) {
	for _, settings := range []string{"", "dtype=half batch=1 kernel=3x3x3 in_channels=32..40,41..72 torch=1.13.1 device=A100-80GB"} {
		if id := prepared(t, settings).ID; id != "f9872f9e70a3" {
			t.Errorf("%q gives %s", settings, id)
		}
	}
}

func TestRefining(t *testing.T) {
	for settings, want := range map[string]string{
		"in_channels=64 size=100..900:200x370x251":           "size.0 361 → 362",
		"in_channels=128 out_channels=128 size=64..300:pow2": "size 255 → 256",
		"in_channels=16..96:40 groups=4 memory=900GiB":       "in_channels 60 → 64",
	} {
		var records []results.Record
		err := prepared(t, settings).Run(t.Context(), sweeps.Options{Refine: true, Each: func(r *results.Record, _ bool) { records = append(records, *r) }})
		if cliffs := results.Cliffs(records); err != nil || len(cliffs) != 1 || cliffs[0].String() != want || len(records) > 14 {
			t.Errorf("%s: %v from %d records, %v", settings, cliffs, len(records), err)
		}
	}
}
