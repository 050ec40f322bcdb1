package cudnnlib

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/usererr"
)

// wheel makes a wheel that holds one empty library.
func wheel(t *testing.T, dir, name, version, library string) {
	var buffer bytes.Buffer
	z := zip.NewWriter(&buffer)
	info := name + "-" + version + ".dist-info/"
	for path, text := range map[string]string{
		library:           "",
		info + "METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version),
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   library + ",,\n" + info + "METADATA,,\n" + info + "WHEEL,,\n" + info + "RECORD,,\n",
	} {
		f, _ := z.Create(path)
		_, _ = io.WriteString(f, text)
	}
	if err := z.Close(); err != nil {
		t.Fatal(err)
	}
	tree(t, dir, name+"-"+version+"-py3-none-any.whl = "+buffer.String())
}

func wantCache(t *testing.T, root string, want ...string) {
	t.Helper()
	var names []string
	for _, path := range glob(root+"/cache/cudnn", "*") {
		if name := filepath.Base(path); name != ".lock" {
			names = append(names, name)
		}
	}
	if !slices.Equal(names, want) {
		t.Errorf("the cache holds %q, want %q", names, want)
	}
}

func TestInstallFromWheels(t *testing.T) {
	wheels := t.TempDir()
	for _, version := range []string{"9.10.1.4", "9.10.2.21", "9.2.1.18"} {
		wheel(t, wheels, "nvidia_cudnn_cu12", version, "nvidia/cudnn/lib/libcudnn.so.9")
	}
	wheel(t, wheels, "nvidia_cublas_cu12", "12.8.4.1", "nvidia/cublas/lib/libcublasLt.so.12")
	wheel(t, wheels, "nvidia_cuda_nvrtc_cu12", "12.8.93", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
	wheel(t, wheels, "nvidia_cudnn_cu13", "9.20.0.48", "nvidia/cudnn/lib/libcudnn.so.9")
	wheel(t, wheels, "nvidia_cublas", "13.1.0.3", "nvidia/cu13/lib/libcublasLt.so.13")
	wheel(t, wheels, "nvidia_cuda_nvrtc", "13.0.88", "nvidia/cu13/lib/libnvrtc.so.13")
	interpreter := testenv.Python(t, "2.10")
	for tool, script := range map[string]string{
		"pip": "exec '" + interpreter + `' -m pip "$@"`,
		"uv":  "exec '" + testenv.Prefix(t, "uv") + `/bin/uv' "$@" --offline --no-config`,
	} {
		t.Run(tool, func(t *testing.T) {
			root := machine(t)
			tree(t, root, "bin/"+tool+" = #!/bin/sh\n"+script+" --no-index --find-links '"+wheels+"'", "bin/python3 -> "+interpreter)
			t.Setenv("PATH", root+"/bin")
			t.Setenv("UV_CACHE_DIR", root+"/uv")
			t.Setenv("UV_LINK_MODE", "symlink")
			lib, err := InstallFor(t.Context(), "9.10", AnyCUDA, io.Discard)
			if want := (Library{root + "/cache/cudnn/9.10.2.21/nvidia/cudnn/lib/libcudnn.so.9", "9.10.2", "9.10.2.21", 12, FromCache}); lib != want {
				t.Fatalf("%+v, %v", lib, err)
			}
			if err := os.RemoveAll(root + "/uv"); err != nil {
				t.Fatal(err)
			}
			if _, err := os.Stat(lib.Path); err != nil {
				t.Errorf("the install does not outlive the tool's cache: %v", err)
			}
			var log strings.Builder
			if lib, err = InstallFor(t.Context(), "9.20.0.48", AnyCUDA, &log); lib.CUDA != 13 || !strings.Contains(log.String(), "driver 580") {
				t.Errorf("with no CUDA 12 build: %+v, %v\n%s", lib, err, &log)
			}
			if _, err = InstallFor(t.Context(), "8.6", AnyCUDA, io.Discard); err == nil || !strings.Contains(err.Error(), "nvidia-cudnn-cu11") {
				t.Errorf("a missing version must give the tool's words: %v", err)
			}
			wantCache(t, root, "9.10.2.21", "9.20.0.48")
		})
	}
}

// fakeConda puts a conda on an otherwise empty PATH. Its script runs in the prefix, with the usual tools.
func fakeConda(t *testing.T, script string) (root string) {
	root = machine(t)
	tree(t, root, "bin/conda = #!/bin/sh\nPATH='"+os.Getenv("PATH")+"'\necho \"$@\" >> '"+root+"/calls'\n"+
		"for prefix; do :; done\nmkdir -p \"$prefix/lib\"; cd \"$prefix\"\n"+script)
	t.Setenv("PATH", root+"/bin")
	return root
}

func TestInstallsAtOnceFetchOnce(t *testing.T) {
	root := fakeConda(t, "sleep 0.2; touch lib/libcudnn.so.8.9.7 lib/libcublasLt.so.12 lib/libnvrtc.so.12")
	tree(t, root, "cache/cudnn/.partial-killed/prefix/lib/libcudnn.so.8")
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			if lib, err := InstallFor(t.Context(), "8.9", AnyCUDA, io.Discard); lib.Version != "8.9.7" {
				t.Errorf("%+v, %v", lib, err)
			}
		})
	}
	group.Wait()
	calls, _ := os.ReadFile(root + "/calls")
	if bytes.Count(calls, []byte("\n")) != 1 || !bytes.Contains(calls, []byte(" cudnn=8.9 cuda-version=12 libcublas cuda-nvrtc ")) {
		t.Errorf("calls:\n%s", calls)
	}
	wantCache(t, root, "8.9.7")
}

func TestBothBuildsOfARelease(t *testing.T) {
	root := fakeConda(t, `case "$*" in *cuda-version=13*) cuda=13;; *) cuda=12;; esac
touch lib/libcudnn.so.9.20.0 lib/libcublasLt.so.$cuda lib/libnvrtc.so.$cuda`)
	for _, cuda := range []int{13, 12, 13, 12} {
		if lib, err := InstallFor(t.Context(), "9.20", cuda, io.Discard); lib.CUDA != cuda {
			t.Errorf("CUDA %d: %+v, %v", cuda, lib, err)
		}
	}
	if calls, _ := os.ReadFile(root + "/calls"); bytes.Count(calls, []byte("\n")) != 2 {
		t.Errorf("calls:\n%s", calls)
	}
	wantCache(t, root, "9.20.0", "9.20.0-cuda12")
}

func TestFailedInstallLeavesNothing(t *testing.T) {
	for script, want := range map[string]string{
		"touch lib/libcudnn.so.9.20.0; echo disk is full >&2; exit 1": "conda, CUDA 13: disk is full",
		"touch lib/libcudnn.so.9.2.0":                                 "no such cuDNN",
		"touch lib/libcudnn.so.9.20.0 lib/libcublasLt.so.12":          "no libnvrtc",
	} {
		t.Run(want, func(t *testing.T) {
			root := fakeConda(t, script)
			if _, err := InstallFor(t.Context(), "9.20", AnyCUDA, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			wantCache(t, root)
		})
	}
}

func TestInterruptedInstallLeavesNothing(t *testing.T) {
	root := fakeConda(t, `while :; do mkdir -p "$prefix/lib"; sleep 0.01; done & wait`)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := InstallFor(ctx, "9.20", AnyCUDA, io.Discard); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	time.Sleep(50 * time.Millisecond) // A surviving child would make the folder again.
	wantCache(t, root)
}

func TestInstallRefusals(t *testing.T) {
	t.Setenv("PATH", machine(t))
	for _, version := range []string{"", "latest", "9.", "9.010", "--help", "../9", "9.20 x", "7.6"} {
		if _, err := InstallFor(t.Context(), version, AnyCUDA, io.Discard); !usererr.IsBad(err) {
			t.Errorf("%q: %v", version, err)
		}
	}
	if _, err := InstallFor(t.Context(), "9.20", AnyCUDA, io.Discard); err == nil || !strings.Contains(err.Error(), "none is on PATH") {
		t.Errorf("got %v", err)
	}
}

func TestAttempts(t *testing.T) {
	root := machine(t)
	tree(t, root, "mamba", "conda", "pip3")
	t.Setenv("PATH", root)
	for version, want := range map[string]string{
		"9.20":  "mamba libcudnn=9.20, pip3 nvidia-cudnn-cu12==9.20.*, mamba libcudnn=9.20, pip3 nvidia-cudnn-cu13==9.20.*",
		"9.9":   "mamba cudnn=9.9, pip3 nvidia-cudnn-cu12==9.9.*, mamba cudnn=9.9, pip3 nvidia-cudnn-cu11==9.9.*",
		"8.5.0": "mamba cudnn=8.5.0, pip3 nvidia-cudnn-cu11==8.5.0.*",
	} {
		var got []string
		for _, try := range attempts(version, cudaMajors(version)) {
			got = append(got, try.tool+" "+try.command[slices.IndexFunc(try.command, func(word string) bool { return strings.Contains(word, "cudnn") })])
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: %q", version, got)
		}
	}
}
