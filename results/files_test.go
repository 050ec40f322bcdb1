package results_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/convcliff/convcliff/internal/testkit/inputtest"
	"github.com/convcliff/convcliff/results"
)

// format1 was written by the first release. It must always open, and must never be rewritten.
const format1 = "testdata/format1.jsonl"

func Example() {
	records, _, err := results.Load("testdata/format1.jsonl")
	if err == nil {
		records, err = results.Where(records, "torch=1.13", "pass=fwd")
	}
	if err != nil {
		log.Fatal(err)
	}
	for _, cliff := range results.Cliffs(records) {
		fmt.Println(cliff, cliff.Kinds, *cliff.After.WorkspaceBytes)
	}
	// Output: in_channels 62 → 63 [memory backend status] 116433450000
}

func fixture(t testing.TB) []string {
	t.Helper()
	text, err := os.ReadFile(format1)
	if err != nil {
		t.Fatal(err)
	}
	return strings.SplitAfter(strings.TrimSuffix(string(text), "\n"), "\n")
}

func loadTexts(t *testing.T, texts ...string) ([]results.Record, string, error) {
	t.Helper()
	var paths []string
	for i, text := range texts {
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprint(i, ".jsonl")))
		if err := os.WriteFile(paths[i], []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	records, warnings, err := results.Load(paths...)
	return records, strings.Join(warnings, "\n"), err
}

// holds reports whether got has all that want has: later releases may add keys.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for key, value := range want {
			inner, present := object[key]
			ok = ok && present && holds(inner, value)
		}
		return ok
	case []any:
		list, ok := got.([]any)
		ok = ok && len(list) == len(want)
		for i := 0; ok && i < len(want); i++ {
			ok = holds(list[i], want[i])
		}
		return ok
	}
	return got == want
}

func TestFormat1OpensWhole(t *testing.T) {
	lines := fixture(t)
	records, warnings, err := results.Load(format1)
	if err != nil || len(warnings) > 0 || len(records) != len(lines) {
		t.Fatalf("%d of %d records, %q, %v", len(records), len(lines), warnings, err)
	}
	for i, r := range records {
		var out bytes.Buffer
		var got, want any
		w := results.NewWriter(&out)
		if w.Write(r) != nil || w.Flush() != nil || json.Unmarshal(out.Bytes(), &got) != nil || json.Unmarshal([]byte(lines[i]), &want) != nil || !holds(got, want) {
			t.Errorf("line %d lost something:\n%s", i+1, cmp.Diff(want, got))
		}
	}
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	lines := fixture(t)
	clean := strings.Join(lines, "")
	want, _, _ := loadTexts(t, clean)
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte("["+strings.Join(lines, ",")+"]"), "", "  "); err != nil {
		t.Fatal(err)
	}
	utf16 := []byte{0xff, 0xfe}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for name, text := range map[string]string{
		"byte-order mark": "\xef\xbb\xbf" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": string(utf16),
		"empty lines": "\n" + strings.ReplaceAll(clean, "\n", "\n \n"), "an array": "[" + strings.Join(lines, ",") + "]", "indented": indented.String(),
		"joined marks": "\xef\xbb\xbf" + strings.Join(lines, "\xef\xbb\xbf"), "a new key": strings.ReplaceAll(clean, `"env":`, `"later":[1],"env":`),
		"pandas": strings.ReplaceAll(clean, `,"peak_is":"`, `.0,"peak_is":"`),
		"gzip":   inputtest.Gzip(clean), "capitals": strings.ReplaceAll(clean, `"batch":`, `"Batch":`),
		"a key twice":        strings.ReplaceAll(clean, `"env":`, `"format":1,"env":`),
		"null for a default": strings.ReplaceAll(clean, `"groups":1,`, `"groups":null,`),
		"Latin-1":            strings.ReplaceAll(clean, `"env":`, "\"note\":\"caf\xe9\",\"env\":"),
		"twice":              clean + "\n" + clean,
	} {
		got, warnings, err := loadTexts(t, text)
		if err != nil || warnings != "" || !cmp.Equal(got, want) {
			t.Errorf("%s: %d records, %q, %v", name, len(got), warnings, err)
		}
	}
}

func TestFilesFromPandas(t *testing.T) {
	want, wantWarnings, err := results.Load("testdata/pandas/original.jsonl")
	if err != nil || len(want) != 5 {
		t.Fatal(len(want), err)
	}
	for _, name := range []string{"lines.jsonl", "sorted-array.json", "columns.json"} {
		got, warnings, err := results.Load("testdata/pandas/" + name)
		diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-10)) // pandas keeps ten decimals.
		if diff != "" || err != nil || !cmp.Equal(warnings, wantWarnings) {
			t.Errorf("%s: %q, %v\n%s", name, warnings, err, diff)
		}
	}
}

func TestNumbersInTextAreLeftAlone(t *testing.T) {
	line := strings.Replace(fixture(t)[0], `,"peak_is":`, `.0,"reason":"[1.0, 2.0]","peak_is":`, 1)
	if records, _, err := loadTexts(t, line); err != nil || records[0].Reason != "[1.0, 2.0]" {
		t.Errorf("%v, %v", records, err)
	}
}

func TestRecordsComeAsTheyAreWritten(t *testing.T) {
	reader, writer := io.Pipe()
	go func() { _, _ = io.WriteString(writer, fixture(t)[0]) }() // The pipe stays open.
	for _, err := range results.Read(reader, "pipe") {
		if err != nil {
			t.Error(err)
		}
		break
	}
}

func TestDamageCostsOnlyItsLine(t *testing.T) {
	lines := fixture(t)
	for want, text := range map[string]string{
		":3: the last line is torn":                         lines[0] + lines[1] + lines[2][:200],
		":2: not a record":                                  lines[0] + lines[2][:200] + lines[1],
		":1: not a record":                                  "a title\n" + lines[0] + lines[1],
		":2: groups: must be at":                            lines[0] + strings.Replace(lines[2], `"groups":1`, `"groups":0`, 1) + lines[1],
		":1: a size is negative":                            strings.Replace(lines[2], `"peak_bytes":`, `"peak_bytes":-`, 1) + lines[0] + lines[1],
		`:3: not a record: "case.batch" cannot`:             lines[0] + lines[1] + strings.Replace(lines[2], `"batch":1`, `"batch":1.5`, 1),
		`:3: not a record: "target.workspace_limit" cannot`: lines[0] + lines[1] + strings.Replace(lines[2], `"runner":`, `"workspace_limit":"x","runner":`, 1),
		`:3: "peak_bytes" has been rounded`:                 lines[0] + lines[1] + strings.Replace(lines[2], `,"peak_is"`, `e9,"peak_is"`, 1),
		`:3: not a record: it has no`:                       lines[0] + lines[1] + "{}\n",
	} {
		if records, warnings, err := loadTexts(t, text); len(records) != 2 || err != nil || !strings.Contains(warnings, want) {
			t.Errorf("want %q; got %d records, %q, %v", want, len(records), warnings, err)
		}
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	for want, text := range map[string]string{
		"format 2":                              fixture(t)[0] + `{"format":2,"case":"all is changed"}`,
		"no records":                            "",
		"one JSON":                              "some words\n",
		"is a sweep's spec, not a results file": "in_channels,size\n3,4\n",
		"is a timeline, not a results file":     `{"format":1,"time_ms":0,"used_bytes":1}`,
		"longer than the limit of 64.00 MiB":    strings.Repeat("x", 65<<20),
		"nested deeper than the limit of 10000": strings.Repeat(`{"a":`, 20000) + "\n",
		"unpacks to more than the limit":        inputtest.Bomb("", "\n"),
		"unpacks to more than":                  inputtest.Bomb("", "x"),
		"unpacks to more":                       inputtest.Bomb("", "x\n"),
	} {
		path := inputtest.File(t, "f", text)
		inputtest.Refuses(t, want, func() error {
			_, _, err := results.Load(path)
			return err
		})
	}
}

func TestShardsMergeInOrderAndMissingOnesAreNamed(t *testing.T) {
	shards := make([]string, 4)
	for index := range 8 {
		r := made(t, fmt.Sprint("batch=", index+1), 1)
		r.Sweep = &results.Sweep{ID: "a", Index: index, Total: 8, Shard: index % 4, Shards: 4}
		var line bytes.Buffer
		if w := results.NewWriter(&line); w.Write(r) != nil || w.Flush() != nil {
			t.Fatal("cannot write")
		}
		shards[index%4] += line.String()
	}
	records, warnings, err := loadTexts(t, shards[2], shards[0], shards[2])
	var batches []int64
	for _, r := range records {
		batches = append(batches, r.Case.Batch)
	}
	if err != nil || !cmp.Equal(batches, []int64{1, 3, 5, 7}) || warnings != "sweep a is incomplete: 4 of its 8 cases are here; missing shards: 1/4, 3/4" {
		t.Errorf("batches %v, %q, %v", batches, warnings, err)
	}
}

func BenchmarkRead(b *testing.B) {
	line, _, _ := strings.Cut(fixture(b)[0], `,"plans"`)
	text := strings.Repeat(line+"}\n", 1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		for _, err := range results.Read(strings.NewReader(text), "f") {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(strings.Join(fixture(f)[:3], ""))
	f.Add("[\n{\n\"format\": 1}\n]")
	f.Fuzz(func(t *testing.T, text string) {
		var records []results.Record
		for r, err := range results.Read(strings.NewReader(text), "fuzz") {
			if err == nil {
				records = append(records, r)
			}
		}
		for _, c := range results.Cliffs(records) {
			if len(c.Kinds) == 0 || c.From == c.To {
				t.Errorf("an empty cliff: %+v", c)
			}
		}
	})
}
