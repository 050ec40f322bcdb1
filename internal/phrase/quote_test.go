package phrase

import "testing"

func TestPrintable(t *testing.T) {
	if got := Printable("a\x1b[2J\nb\u202ec é"); got != "a [2J b c é" {
		t.Errorf("got %q", got)
	}
}
