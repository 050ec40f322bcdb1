package paste

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/input"
)

const (
	oldForm = "CUDA out of memory. Tried to allocate 54.00 GiB (GPU 0; 39.50 GiB total capacity; 5.00 GiB already allocated; 33.00 GiB free; 5.25 GiB reserved in total by PyTorch)"
	newForm = "CUDA out of memory. Tried to allocate 54.00 GiB. GPU 0 has a total capacity of 39.50 GiB of which 33.00 GiB is free. " +
		"Process 77 has 1.00 GiB memory in use. Including non-PyTorch memory, this process has 5.50 GiB memory in use. Of the allocated memory 5.00 GiB is allocated by PyTorch, " +
		"with 2.00 MiB allocated in private pools (e.g., CUDA Graphs), and 256.00 MiB is reserved by PyTorch but unallocated."
	whole = "54.00 GiB|39.50 GiB|5.00 GiB|33.00 GiB|268435456"
)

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
	"Tried to allocate 512 bytes": "512 bytes||||0",
	" 110.16 GiB\n":               "110.16 GiB||||0",
	"tried to allocate 110,2 GB":  "110.2 GiB||||0",
}

func TestEveryForm(t *testing.T) {
	for text, want := range messages {
		if got, err := OOMs(text); err != nil || len(got) != 1 || figuresOf(got[0]) != want {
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
					if got, err := OOMs(text); err != nil || len(got) != 1 || figuresOf(got[0]) != whole {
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
			got, err := OOMs(message[:end])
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

func TestMessagesWithNoSize(t *testing.T) {
	for text, want := range map[string]string{
		"RuntimeError: CUDA error: out of memory":                          "names no size",
		"torch.OutOfMemoryError: Allocation on device":                     "names no size",
		"CUDA out of memory. Tried to allocate more than 1EB memory.":      "not from a convolution",
		"cuDNN cannot be used for large non-batch-splittable convolutions": "2^31",
		"input tensor must fit into 32-bit index math":                     "not a lack of memory",
		"Unable to find a valid cuDNN algorithm to run convolution":        "no workspace fitted",
		"GET was unable to find an engine to execute this computation":     "no workspace fitted",
		"cuDNN error: CUDNN_STATUS_NOT_SUPPORTED":                          "refused a plan",
		"aten::slow_conv_dilated3d   98.2%":                                "PyTorch's own",
	} {
		if got, err := OOMs(text); err != nil || got[0].Requested.Known() || !strings.Contains(got[0].Note, want) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "loss is nan", "DefaultCPUAllocator: can't allocate memory: you tried to allocate 118281600000 bytes.",
		"MPS backend out of memory (MPS allocated: 5.00 GB). Tried to allocate 1.00 GB on private pool.",
	} {
		if got, err := OOMs(text); !input.IsBad(err) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestDifferentRequestsAndReleaseHints(t *testing.T) {
	got, err := OOMs(oldForm + "\ntorch.OutOfMemoryError: " + strings.Replace(newForm, "54.00", "3.00", 1))
	if err != nil || len(got) != 2 || got[0].Before != "2.1" || got[1].From != "2.4" || got[1].Requested.Bytes() != 3<<30 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestSizeIsWhatWouldPrintSo(t *testing.T) {
	got, _ := OOMs("110.16 GiB")
	if size := got[0].Requested; !size.Is(118283567104) || size.Is(118283567104+12<<20) || (Size{}).Is(0) {
		t.Errorf("%v matches wrongly", size)
	}
}

func FuzzOOMs(f *testing.F) {
	for text := range messages {
		f.Add(text)
	}
	plain := regexp.MustCompile(`^(\d+(\.\d+)? (bytes|[KMG]iB))?$`)
	f.Fuzz(func(t *testing.T, text string) {
		list, err := OOMs(text)
		if (err == nil) == (len(list) == 0) || err != nil && !input.IsBad(err) {
			t.Fatalf("got %v, %v", list, err)
		}
		for _, o := range list {
			for _, size := range []Size{o.Requested, o.Capacity, o.Allocated, o.Free, o.Allowed} {
				if !plain.MatchString(size.String()) || size.Bytes() < 0 || o.Cached < 0 {
					t.Fatalf("got %+v", o)
				}
			}
		}
	})
}

func BenchmarkOOMsInALongLog(b *testing.B) {
	log := strings.Repeat("[rank0]: 2026-03-01 10:00:00,123 INFO epoch 3, step 1200, loss 0.2512, rate 0.001\n", 10_000) + oldForm
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		if _, err := OOMs(log); err != nil {
			b.Fatal(err)
		}
	}
}
