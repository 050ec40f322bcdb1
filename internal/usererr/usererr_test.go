package usererr

import (
	"fmt"
	"io"
	"testing"
)

func TestNearest(t *testing.T) {
	choices := []string{"in_channels", "out_channels", "kernel", "fp16", "bf16", "reflect"}
	for word, want := range map[string]string{
		"in_chanels": "in_channels", "Out-Channel": "out_channels", "kernels": "kernel", "fp61": "fp16", "reflection": "reflect", "zzz": "", "": "",
	} {
		if got := Nearest(word, choices); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestBadInputSurvivesWrapping(t *testing.T) {
	if !IsBad(fmt.Errorf("outer: %w", Errorf("inner"))) || IsBad(io.EOF) {
		t.Error("IsBad is wrong")
	}
}
