package logs

import (
	"errors"
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

func samples(t testing.TB) []string {
	return []string{alarm, gpuModule, sample(t, "jax.hlo"), sample(t, "execute.log"), weightGraph,
		sample(t, "frontend-1.14.log"), sample(t, "frontend-1.5.json"), gpuTrace}
}

// checkResult holds what Read gives for any text to its contract, and returns all the words of it.
func checkResult(t *testing.T, log *Log, err error) string {
	t.Helper()
	if err != nil && !usererr.IsBad(err) && !errors.Is(err, ErrNotALog) {
		t.Fatalf("the error is not bad input: %v", err)
	}
	words := strings.Join(spell(log, err), " ")
	if log != nil {
		words += log.CuDNN + log.Device
		for _, c := range log.Convolutions {
			if c.Case.Validate() != nil || !c.Case.Equal(c.Case.Normalize()) || c.Count < 1 {
				t.Fatalf("%+v", c)
			}
		}
	}
	if phrase.Printable(words) != words {
		t.Fatalf("%q", words)
	}
	return words
}

func FuzzRead(f *testing.F) {
	for _, text := range samples(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Both readers take every text, since telling its kind would take most of the time.
		log, err := readLines(strings.NewReader(text), "f")
		checkResult(t, log, err)
		log, err = readTrace(strings.NewReader(text), "f")
		checkResult(t, log, err)
	})
}

func TestNoMarkupFromALogReachesAResult(t *testing.T) {
	for _, text := range samples(t) {
		read := readLines
		if text == gpuTrace {
			read = readTrace
		}
		seen := map[string]bool{}
		for _, at := range regexp.MustCompile(`\w+`).FindAllStringIndex(text, -1) {
			if word := text[at[0]:at[1]]; !seen[word] {
				seen[word] = true
				log, err := read(strings.NewReader(strings.ReplaceAll(text, word, word+"<b>")), "f")
				if words := checkResult(t, log, err); strings.Contains(words, "<b>") {
					t.Errorf("after %s: %s", word, words)
				}
			}
		}
	}
}

// A repeater gives a piece again and again, and notes the most that the heap holds meanwhile.
type repeater struct {
	piece, rest string
	left, given int
	mostHeld    uint64
}

func (r *repeater) Read(p []byte) (int, error) {
	if r.rest == "" {
		if r.left == 0 {
			return 0, io.EOF
		}
		r.rest = r.piece
		r.left--
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	r.given += n
	if r.given > 8*units.MiB {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		r.given, r.mostHeld = 0, max(r.mostHeld, stats.HeapAlloc)
	}
	return n, nil
}

// BenchmarkAGibibyte reads 1 GiB of each format. It fails if the heap grows with the log.
func BenchmarkAGibibyte(b *testing.B) {
	otherOutput := strings.Repeat("Epoch 3: step 1200, loss = 0.25, accuracy = [0.91, 0.99], 2.4 steps a second\n", 200)
	for format, parts := range map[Format][3]string{
		CuDNN:    {"", sample(b, "execute.log"), ""},
		Frontend: {"", weightGraph + "\n" + otherOutput, ""},
		XLA:      {"", alarm + otherOutput, ""},
		Profiler: {gpuTraceStart, outerEvent + innerEvent, gpuTraceEnd},
	} {
		b.Run(string(format), func(b *testing.B) {
			b.SetBytes(units.GiB)
			for b.Loop() {
				count := units.GiB / len(parts[1])
				middle := &repeater{piece: parts[1], left: count}
				log, err := Read(io.MultiReader(strings.NewReader(parts[0]), middle, strings.NewReader(parts[2])), "f")
				if err != nil || log.Convolutions[0].Count != int64(count) || middle.mostHeld > 32*units.MiB {
					b.Fatalf("%q, with %d bytes held", spell(log, err), middle.mostHeld)
				}
				b.ReportMetric(float64(middle.mostHeld)/units.MiB, "heap-MiB")
			}
		})
	}
}
