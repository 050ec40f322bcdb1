package rehearse

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/usererr"
)

func TestDeclarationsMatchNVIDIAs(t *testing.T) {
	// The wheels beside PyTorch have the headers of cuBLAS and cuFFT.
	for headers, release := range map[string]string{"headers-cuda12": "cuda-2.10", "headers-cuda13": "2.16"} {
		t.Run(headers, func(t *testing.T) {
			flags := []string{"-DREAL_HEADERS", "-O0", "-Wall", "-Werror", "-Wno-deprecated-declarations"}
			for _, pattern := range []string{
				testenv.Prefix(t, headers) + "/include", testenv.Prefix(t, headers) + "/targets/*/include",
				testenv.Prefix(t, "torch-"+release) + "/lib/python3.*/site-packages/nvidia/cu*/include",
			} {
				folders, _ := filepath.Glob(pattern)
				for _, folder := range folders {
					flags = append(flags, "-isystem"+folder)
				}
			}
			if _, err := Compile(t.Context(), flags...); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestTheLibraryIsMadeOnce(t *testing.T) {
	t.Setenv("CONVCLIFF_CACHE", filepath.Join(t.TempDir(), "a cache"))
	folder, err := installed(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range otherNames {
		if _, err := os.Stat(filepath.Join(folder, name)); err != nil {
			t.Error(err)
		}
	}
	t.Setenv("CC", "false")
	if again, err := installed(t.Context()); again != folder {
		t.Errorf("the second time gave %q, %v", again, err)
	}

	t.Setenv("CONVCLIFF_CACHE", t.TempDir())
	_, err = installed(t.Context())
	if _, lacking := built.ReadFile("built/" + buildName() + ".so"); lacking == nil {
		if err != nil {
			t.Errorf("a generated build needs a compiler: %v", err)
		}
	} else if err == nil || !strings.Contains(err.Error(), "needs a C compiler") {
		t.Errorf("with no compiler: %v", err)
	}
}

func TestCheckSaysWhatWorks(t *testing.T) {
	card, err := devices.Load(devices.Default)
	if err != nil {
		t.Fatal(err)
	}
	for want, py := range map[string]python.Env{
		"there is no Python": {}, "has no PyTorch": {Path: "/p"}, "built without CUDA": {Path: "/p", Torch: "2.10.0"},
		"no cuDNN was found": {Path: "/p", Torch: "2.10.0", TorchCUDA: "12.8"},
	} {
		err := Check(py, card)
		if !usererr.IsBad(err) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "2.8 or later") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
