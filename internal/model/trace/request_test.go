package trace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/usererr"
)

func TestParseTensor(t *testing.T) {
	for text, want := range map[string]string{
		"2x1x128x160x112": "2x1x128x160x112", "(2, 3, 8)": "2x3x8", "[2,3]": "2x3", "2X3": "2x3", "7": "7",
		"8x512:long": "8x512:int64", "8x512:torch.float16": "8x512:fp16", "4:Bool": "4:bool",
	} {
		if got, err := ParseTensor(text); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "x", "2x0", "2x-1", "2xN", "2.5", "2x3:", "2x3:fp8", "99999999x99999999"} {
		if got, err := ParseTensor(text); !usererr.IsBad(err) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]Name{
		"../testdata/half_unet.py:HalfUNet":  {"../testdata/half_unet.py", "HalfUNet"},
		"../testdata/half_unet.py::HalfUNet": {"../testdata/half_unet.py", "HalfUNet"},
		"a.b_2:f({'k': 1})":                  {"a.b_2", "f({'k': 1})"},
	} {
		if got, err := ParseName(text); err != nil || *got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "net.py", ":Net", "missing.py:Net", "a/b:Net", "../testdata/half_unet.py:"} {
		if got, err := ParseName(text); !usererr.IsBad(err) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestParseScript(t *testing.T) {
	for line, want := range map[string]string{
		"../testdata/gan.py -m 1":                        "../testdata/gan.py -m 1 false ",
		"python3 -u ../testdata/gan.py a.py":             "../testdata/gan.py a.py false ",
		"env/bin/python -m pkg.train --x":                "-m pkg.train --x false env/bin/python",
		"torchrun --nproc_per_node 8 ../testdata/gan.py": "../testdata/gan.py true ",
	} {
		s, err := ParseScript(strings.Fields(line))
		if got := fmt.Sprint(s, " ", s.Torchrun, " ", s.Python); err != nil || got != want {
			t.Errorf("%q: got %q, %v", line, got, err)
		}
	}
	for _, line := range []string{"", "python", "-m", "run.sh", "missing.py", "../testdata"} {
		if s, err := ParseScript(strings.Fields(line)); !usererr.IsBad(err) {
			t.Errorf("%q: got %v, %v", line, s, err)
		}
	}
}

func TestReshapingFollowsTheFirstInput(t *testing.T) {
	original := Request{Inputs: inputs(t, "2x1x32x48", "2x100", "5x3x32x48"), Target: &inputs(t, "2x32x48:int64")[0]}
	r := original
	r.SetBatch(7)
	r.SetSize(conv.Shape{64, 96})
	if got, want := fmt.Sprint(r.Inputs, r.Target), "[7x1x64x96 7x100 5x3x64x96] 7x64x96:int64"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := fmt.Sprint(original.Inputs, original.Target), "[2x1x32x48 2x100 5x3x32x48] 2x32x48:int64"; got != want {
		t.Errorf("the original became %s", got)
	}
}

func inputs(t testing.TB, shapes ...string) (list []Tensor) {
	t.Helper()
	for _, shape := range shapes {
		tensor, err := ParseTensor(shape)
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, tensor)
	}
	return list
}

func TestAnInstalledCommandIsFoundOnThePath(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", folder)
	for name, text := range map[string]string{"train": "#!/opt/env/bin/python3.12\n", "launch": "#!/bin/sh\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	s, err := ParseScript([]string{"train", "3d"})
	if err != nil || s.Python != "/opt/env/bin/python3.12" || !slices.Equal(s.Script, []string{filepath.Join(folder, "train"), "3d"}) {
		t.Errorf("%+v, %v", s, err)
	}
	if _, err = ParseScript([]string{"launch"}); !usererr.IsBad(err) {
		t.Errorf("a shell script: %v", err)
	}
}
