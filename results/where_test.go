package results_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

func TestWhereCompares(t *testing.T) {
	records := []results.Record{made(t, "torch=2.9.1 batch=2", 1), made(t, "torch=2.10.0 size=64x64x200", 1), made(t, "torch=none", 1)}
	records[0].PeakBytes, records[0].Time = new(int64(10<<30)), &results.Time{MedianMS: 1.5}
	records[0].Target.Allocator = "expandable_segments:True,max_split_size_mb:128"
	records[1].PeakBytes, records[1].PeakIs = new(int64(4<<30)), results.PeakAtLeast
	records[1].TensorCores = new(false)
	records[2].PeakBytes, records[2].TensorCores = nil, nil
	for condition, want := range map[string]int{
		"batch>1": 1, "batch<=1": 2, "batch >= 1": 3, "in channels=32": 3, "dims=3d": 3, "torch=..2.9": 1,
		"torch>2.9": 1, "torch>=2.9": 2, "torch<2.10": 1, "torch<=2.10": 2, "torch=none": 1, "torch=2.9..latest": 2,
		"size>=64": 3, "size>64": 2, "size=64..200": 2, "size.2>128": 1, "size=(64, 64, 200) batch=1": 1,
		"peak>10GiB": 0, "peak>=10 GiB": 1, "peak_bytes>10GB": 1, "peak=10737418240": 1, "peak=unknown": 1,
		"peak>1GiB": 2, "peak<11GiB": 1, "peak=1GiB..5GiB": 0, // A lower bound may be any higher.
		"time<2ms": 1, "time>1400us": 1, "time>0.002s": 0, "time!=unknown": 1,
		"tensor_cores=no": 1, "tensor_cores=unknown": 1, "batch=1 torch>=2 peak>1GiB": 1, "rule= batch=2": 1,
		"allocator=expandable_segments:True,max_split_size_mb:128": 1,
	} {
		if kept, err := results.Where(records, condition); len(kept) != want || err != nil {
			t.Errorf("%s kept %d, %v; want %d", condition, len(kept), err, want)
		}
	}
	for condition, want := range map[string]string{
		"peek>1": `"peak"`, "peak>lots": "not a size", "dtype>fp16": "no order", "batch>1,2": "whole number", "batch=>1": "KEY=VALUE",
		"device==a": "KEY=VALUE", "torch=new": "not a version", "time<2h": "not a time", "batch=1 oom": "whole number", "batch>": "whole number",
		"batch=1 dtyp=fp16": `"dtyp=fp16": unknown key`, "torch=2.10..2.9": "LOW..HIGH",
	} {
		if _, err := results.Where(records, condition); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", condition, err, want)
		}
	}
}

func TestAFigureIsTestedOnTheLastRecordOfItsCase(t *testing.T) {
	first, last := made(t, "", 1), made(t, "", 1)
	first.PeakBytes, last.PeakBytes = new(int64(8<<30)), new(int64(1<<30))
	var file strings.Builder
	w := results.NewWriter(&file)
	if w.Write(first) != nil || w.Write(last) != nil || w.Flush() != nil {
		t.Fatal("cannot write the records")
	}
	_, _, err := results.Open(results.Reading{Where: []string{"batch=1 peak>2GiB"}, Stdin: strings.NewReader(file.String())}, "-")
	if err == nil || !strings.HasSuffix(err.Error(), "peak is 1.00 GiB") {
		t.Errorf("got %v", err)
	}
}

// A word that conv learns must be added to caseWords.
func TestFieldsHaveEverySpellingOfACase(t *testing.T) {
	for _, path := range []string{"../conv/names.go", "../conv/keys.go"} {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, literal := range regexp.MustCompile(`"(\w+)"`).FindAllStringSubmatch(string(source), -1) {
			for _, f := range results.Fields() {
				c := conv.Default()
				if word := literal[1]; c.Set(f.Name, word) == nil && f.Spellings[word] == "" {
					t.Errorf("%s lacks %q", f.Name, word)
				}
			}
		}
	}
}
