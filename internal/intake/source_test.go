package intake

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/units"
)

const (
	outOfMemory = "  File \"conv.py\", line 720, in _conv_forward\n    return F.conv3d(\n" +
		"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 110.16 GiB.\n"
	progressLine = "Epoch 3: step %d, loss = 0.25, accuracy = 0.91, 2.4 steps a second\r"
	warningLine  = "/lib/torch/nn/functional.py:1: UserWarning: step %d is slow\n"
)

// chatter gives so many bytes of numbered lines, and notes the most that the heap holds meanwhile.
type chatter struct {
	format       string
	left, number int
	rest         []byte
	mostHeld     uint64
}

func (c *chatter) Read(p []byte) (int, error) {
	if len(c.rest) == 0 && c.left <= 0 {
		return 0, io.EOF
	} else if len(c.rest) == 0 {
		for range 5000 {
			c.number++
			c.rest = fmt.Appendf(c.rest, c.format, c.number)
		}
		c.left -= len(c.rest)
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		c.mostHeld = max(c.mostHeld, stats.HeapAlloc)
	}
	n := copy(p, c.rest)
	c.rest = c.rest[n:]
	return n, nil
}

// findInTheMiddle reads an error between two stretches of chatter, and returns the most that the heap held.
func findInTheMiddle(t testing.TB, format string, bytes int) uint64 {
	before, after := &chatter{format: format, left: bytes / 2}, &chatter{format: format, left: bytes / 2}
	d := draft{Given: &Given{Error: new("-"), Stdin: io.MultiReader(before, strings.NewReader(outOfMemory), after)}}
	text, err := d.readError()
	if err != nil || d.OOM.Requested.String() != "110.16 GiB" || d.OOM.Call.Name != "conv3d" || len(text) > 2*units.MiB {
		t.Fatalf("%+v, %v, from %d bytes", d.OOM, err, len(text))
	}
	return max(before.mostHeld, after.mostHeld)
}

func TestAnErrorInTheMiddleOfALongLogIsKept(t *testing.T) {
	findInTheMiddle(t, progressLine, 3*units.MiB)
	findInTheMiddle(t, warningLine, 3*units.MiB)
}

func TestOnlyTheTellingPartsOfALogAreHeldWhenItIsTheArgument(t *testing.T) {
	path := filepath.Join(t.TempDir(), "train.log")
	progress := strings.Repeat(fmt.Sprintf(progressLine, 1), 30_000) + "\n"
	if err := os.WriteFile(path, []byte(progress+layer+"\n"+progress+outOfMemory+progress), 0o600); err != nil {
		t.Fatal(err)
	}
	d := draft{Given: &Given{Source: path}}
	if text, err := d.sourceText(); err != nil || len(text) > len(progress)/10 {
		t.Errorf("%d bytes are held: %v", len(text), err)
	}
	if r := resolved(t, path, "cudnn=none"); r.Case.InChannels != 96 || r.OOM.Requested.String() != "110.16 GiB" {
		t.Errorf("got %v and %+v", r.Case, r.OOM)
	}
}

// BenchmarkErrorLog reads 200 MiB as the value of --oom. It fails if the heap grows with the log.
func BenchmarkErrorLog(b *testing.B) {
	for name, format := range map[string]string{"progress": progressLine, "warnings": warningLine} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(200 * units.MiB)
			for b.Loop() {
				held := findInTheMiddle(b, format, 200*units.MiB)
				if held > 16*units.MiB {
					b.Fatalf("%d bytes held", held)
				}
				b.ReportMetric(float64(held)/units.MiB, "heap-MiB")
			}
		})
	}
}
