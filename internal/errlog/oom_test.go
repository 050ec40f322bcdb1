package errlog

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const (
	oldForm = "CUDA out of memory. Tried to allocate 54.00 GiB (GPU 0; 39.50 GiB total capacity; 5.00 GiB already allocated; 33.00 GiB free; 5.25 GiB reserved in total by PyTorch)"
	newForm = "CUDA out of memory. Tried to allocate 54.00 GiB. GPU 0 has a total capacity of 39.50 GiB of which 33.00 GiB is free. " +
		"Process 77 has 1.00 GiB memory in use. Including non-PyTorch memory, this process has 5.50 GiB memory in use. Of the allocated memory 5.00 GiB is allocated by PyTorch, " +
		"with 2.00 MiB allocated in private pools (e.g., CUDA Graphs), and 256.00 MiB is reserved by PyTorch but unallocated."
	whole = "54.00 GiB|39.50 GiB|5.00 GiB|33.00 GiB|268435456"
)

func requests(text string) ([]OOM, error) {
	if log := Read(text); len(log.OOMs) > 0 {
		return log.OOMs, nil
	}
	return nil, ErrNoError
}

func figuresOf(o OOM) string {
	return fmt.Sprintf("%v|%v|%v|%v|%d", o.Requested, o.Capacity, o.Allocated, o.Free, o.Cached)
}

var messages = map[string]string{
	oldForm: whole, newForm: whole,
	strings.Replace(newForm, "capacity", "capacty", 1):                                                                           whole,
	strings.Replace(oldForm, "free;", "free; 20.00 GiB allowed;", 1):                                                             whole,
	strings.Replace(oldForm, "CUDA", "HIP", 1):                                                                                   whole,
	"RuntimeError: CUDA out of memory. Tried to allocate 54.00 GiB. GPU":                                                         "54.00 GiB||||0",
	"Tried to allocate 1024.00 MiB (GPU 0; 11.00 GiB total capacity; 8.00 GiB already allocated; 0 bytes free; 1.00 MiB cached)": "1024.00 MiB|11.00 GiB|8.00 GiB|0 bytes|1048576",
	"Allocation on device 0 would exceed allowed memory. (out of memory)\nCurrently allocated     : 9.00 GiB\nRequested               : 13.50 GiB\n" +
		"Device limit            : 15.90 GiB\nFree (according to CUDA): 0 bytes": "13.50 GiB|15.90 GiB|9.00 GiB|0 bytes|0",
	"Currently allocated : 2.10 GiB\nRequested : 14.34 GiB\nDevice limit : 15.47 GiB":                             "14.34 GiB|15.47 GiB|2.10 GiB||0",
	"memory allocation failed with OOM on device 0 while trying to allocate 4096 bytes (free: 512, total: 8192).": "4096 bytes|8192 bytes||512 bytes|0",
	"Tried to allocate 512 bytes": "512 bytes||||0",
	" 110.16 GiB\n":               "110.16 GiB||||0",
	"tried to allocate 110,2 GB":  "110.2 GiB||||0",
}

func TestEveryForm(t *testing.T) {
	for text, want := range messages {
		if got, err := requests(text); err != nil || len(got) != 1 || figuresOf(got[0]) != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestNoisyLogs(t *testing.T) {
	prefixes := []string{
		"", "[rank0]: ", "trainer-1  | ", "# ", "// ", "> ", "2026-03-01T10:00:00.123Z ", "[2026-03-01 10:00:00,123] ERROR: ", "E   ",
		"\x1b[31m[rank12]:\x1b[0m ", "(Worker pid=7, ip=node) ", "3: ", "│ ", "2026-03-01 10:00:00 - INFO - [rank1]: ",
	}
	for _, message := range []string{oldForm, newForm} {
		for _, prefix := range prefixes {
			for width := 17; width < 90; width += 11 { // Wrapped anywhere, even inside a number.
				log := "epoch 3: 40%|####| loss 0.25\r\n"
				for rest := message; rest != ""; rest = rest[min(width, len(rest)):] {
					log += prefix + rest[:min(width, len(rest))] + "\r\n"
				}
				escaped, _ := json.Marshal(map[string]string{"log": log})
				for _, text := range []string{log, message[:60] + "\n" + log + log, string(escaped)} {
					if got, err := requests(text); err != nil || len(got) != 1 || figuresOf(got[0]) != whole {
						t.Fatalf("%q gives %v, %v", text, got, err)
					}
				}
			}
		}
	}
}

func TestATruncatedMessageGivesNoWrongFigure(t *testing.T) {
	for _, message := range []string{oldForm, newForm} {
		for end := range message {
			got, err := requests(message[:end])
			if err != nil {
				continue
			}
			for i, figure := range strings.Split(figuresOf(got[0]), "|") {
				if figure != "" && figure != "0" && figure != strings.Split(whole, "|")[i] {
					t.Errorf("%q gives %s", message[:end], figuresOf(got[0]))
				}
			}
		}
	}
}

func TestDifferentRequestsAndReleaseHints(t *testing.T) {
	got, err := requests(oldForm + "\ntorch.OutOfMemoryError: " + strings.Replace(newForm, "54.00", "3.00", 1))
	if err != nil || len(got) != 2 || got[0].Before != "2.1" || got[1].From != "2.4" || got[1].Requested.Bytes() != 3<<30 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestSizeIsWhatWouldPrintSo(t *testing.T) {
	got, _ := requests("110.16 GiB")
	if size := got[0].Requested; !size.Is(118283567104) || size.Is(118283567104+12<<20) || (Size{}).Is(0) {
		t.Errorf("%v matches wrongly", size)
	}
}

func BenchmarkOOMsInALongLog(b *testing.B) {
	log := strings.Repeat("[rank0]: 2026-03-01 10:00:00,123 INFO epoch 3, step 1200, loss 0.2512, rate 0.001\n", 10_000) + oldForm
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		if _, err := requests(log); err != nil {
			b.Fatal(err)
		}
	}
}
