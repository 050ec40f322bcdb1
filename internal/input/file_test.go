package input_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/testkit/inputtest"
	"github.com/convcliff/convcliff/internal/units"
)

func TestTextDecodes(t *testing.T) {
	for raw, want := range map[string]string{
		"a×b": "a×b", "\xef\xbb\xbfa×b": "a×b", "\xff\xfea\x00\xd7\x00b\x00": "a×b", "\xfe\xff\x00a\x00\xd7\x00b": "a×b",
		"a\xd7b": "a\xd7b", "": "", "a": "a",
	} {
		for _, file := range []string{raw, inputtest.Gzip(raw), inputtest.Gzip("") + inputtest.Gzip(raw)} {
			got, err := io.ReadAll(input.NewReader(iotest.OneByteReader(strings.NewReader(file)), "f"))
			if string(got) != want || err != nil {
				t.Errorf("%q gave %q, %v", file, got, err)
			}
		}
	}
}

// numbers returns about so many bytes of text that does not repeat.
func numbers(size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "%0100d\n", i)
	}
	return text.String()
}

func TestTellingTheKindUsesNothingUp(t *testing.T) {
	text := "axes:\n" + numbers(200_000)
	for _, first := range []int64{0, 10, 100_000} {
		r := input.NewReader(strings.NewReader(text), "f")
		start, _ := io.ReadAll(io.LimitReader(r, first))
		kind := r.Kind()
		rest, err := io.ReadAll(r)
		if kind != input.Spec || string(start)+string(rest) != text || err != nil {
			t.Errorf("after %d bytes: %q, %v", first, kind, err)
		}
	}
}

func TestLongTextIsReadWholeFromFilesAndPipes(t *testing.T) {
	text := numbers(17 * units.MiB)
	for _, r := range []io.Reader{strings.NewReader(text), io.MultiReader(strings.NewReader(inputtest.Gzip(text)))} {
		if got, err := input.ReadAll(r, "f", int64(len(text))); string(got) != text || err != nil {
			t.Errorf("%T: %d of %d bytes, %v", r, len(got), len(text), err)
		}
	}
}

func TestFilesPastTheirLimit(t *testing.T) {
	const limit = 256 * units.MiB
	large := inputtest.File(t, "large", "")
	if err := os.Truncate(large, 100*units.GiB); err != nil { // It takes no room.
		t.Fatal(err)
	}
	inputtest.Refuses(t, "large is larger than the limit of 256.00 MiB", func() error {
		_, err := input.ReadFile(large, limit)
		return err
	})
	whole := inputtest.Gzip(numbers(100_000))
	for want, file := range map[string]string{
		"f unpacks to more than the limit of 250 times": inputtest.Bomb("", "x"),
		"f is a gzip file that is cut short":            whole[:len(whole)/2],
		"f is a gzip file that is damaged":              whole[:len(whole)-8] + "12345678",
		"f is an image, not text":                       "\x89PNG\r\n",
	} {
		inputtest.Refuses(t, want, func() error {
			_, err := input.ReadAll(strings.NewReader(file), "f", limit)
			return err
		})
	}
	pipe := io.MultiReader(strings.NewReader(strings.Repeat("x", 20*units.MiB)))
	inputtest.Refuses(t, "f is larger than the limit of 18.00 MiB", func() error {
		_, err := input.ReadAll(pipe, "f", 18*units.MiB)
		return err
	})
}

func TestCSVNumbersItsRows(t *testing.T) {
	const text = "A title\r\r\n\r\nkey; note\r1;\"two\nlines\"\n\n;\n\u00a02\u200b ; x"
	score := func(headings []string) int { return strings.Count(headings[0], "key") * len(headings) }
	table, err := input.NewCSV(iotest.OneByteReader(strings.NewReader(text)), "f", score)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%d %q", table.HeaderLine, table.Header)
	for row, err := range table.Rows {
		if err != nil {
			t.Fatal(err)
		}
		got += fmt.Sprintf(" %d %q %v", row.Line, row.Cells, row.Ended)
	}
	if want := `3 ["key" "note"] 4 ["1" "two\nlines"] true 8 ["2" "x"] false`; got != want {
		t.Errorf("got %s", got)
	}
}
