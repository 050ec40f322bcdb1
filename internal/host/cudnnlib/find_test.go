package cudnnlib

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
	"github.com/convcliff/convcliff/internal/usererr"
)

// tree makes files under root. "a -> b" is a link, and "a = text" has contents.
func tree(t *testing.T, root string, entries ...string) {
	t.Helper()
	for _, entry := range entries {
		name, text, _ := strings.Cut(entry, " = ")
		name, target, link := strings.Cut(name, " -> ")
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if link {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o755))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// machine hides this machine's cuDNN, and returns the root of an empty one.
func machine(t *testing.T) string {
	root := filepath.Join(t.TempDir(), "a [machine]")
	for _, variable := range []string{FromVariable, "CONDA_PREFIX", "LD_LIBRARY_PATH", "CUDNN_PATH", "CUDNN_HOME", "CUDNN_ROOT", "CUDA_HOME", "CUDA_PATH"} {
		t.Setenv(variable, "")
	}
	t.Setenv("CONVCLIFF_CACHE", root+"/cache")
	systemRoot = root
	t.Cleanup(func() { systemRoot = "/" })
	return root
}

func TestFindOrderAndVersions(t *testing.T) {
	root := machine(t)
	const site = "env/lib/python3.12/site-packages"
	tree(t, root,
		"archive/lib/libcudnn.so.9 -> libcudnn.so.9.8.0", "archive/lib/libcudnn.so.9.8.0",
		site+"/torch/lib/libcudnn.so.8",
		site+"/nvidia/cudnn/lib/libcudnn.so.9", site+"/nvidia_cudnn_cu12-9.10.2.21.dist-info/METADATA",
		site+"/nvidia_cudnn_frontend-1.14.0.dist-info/METADATA",
		"conda/lib/libcudnn.so.9 -> libcudnn.so.9.12.0", "conda/lib/libcudnn.so.9.12.0", "conda/lib/libcublasLt.so.13",
		"conda/conda-meta/libcudnn-9.12.0.46-ha4b6413_0.json", "conda/conda-meta/cudnn-frontend-1.9-0.json",
		"etc/ld.so.conf.d/x.conf = # mine\n/opt/dnn/lib\n", "opt/dnn/lib/libcudnn.so.9",
		"opt/dnn/include/cudnn_version.h = #define CUDNN_MAJOR 9\n#define CUDNN_MINOR 5\n#define CUDNN_PATCHLEVEL 1\n",
		"usr/lib64/libcudnn.so.8 -> gone",
		"cache/cudnn/9.9.0.52/lib/libcudnn.so.9.9.0", "cache/cudnn/9.20.0.48/lib/libcudnn.so.9.20.0",
		"cache/cudnn/.partial-1/lib/libcudnn.so.9",
	)
	t.Setenv(FromVariable, root+"/archive::"+root+"/missing")
	t.Setenv("CONDA_PREFIX", root+"/conda")
	t.Setenv("LD_LIBRARY_PATH", root+"/archive/lib")
	py := python.Env{Prefix: root + "/env", SitePackages: []string{root + "/" + site}, TorchDir: root + "/" + site + "/torch"}
	want := []Library{
		{root + "/archive/lib/libcudnn.so.9", "9.8.0", "", 0, FromVariable},
		{root + "/" + site + "/torch/lib/libcudnn.so.8", "8", "", 0, FromPython},
		{root + "/" + site + "/nvidia/cudnn/lib/libcudnn.so.9", "9.10.2", "9.10.2.21", 12, FromPython},
		{root + "/conda/lib/libcudnn.so.9", "9.12.0", "9.12.0.46", 13, FromConda},
		{root + "/opt/dnn/lib/libcudnn.so.9", "9.5.1", "", 0, FromSystem},
		{root + "/cache/cudnn/9.20.0.48/lib/libcudnn.so.9.20.0", "9.20.0", "", 0, FromCache},
		{root + "/cache/cudnn/9.9.0.52/lib/libcudnn.so.9.9.0", "9.9.0", "", 0, FromCache},
	}
	if diff := cmp.Diff(want, Find(py)); diff != "" {
		t.Error(diff)
	}
	if lib, _ := OfPython(py); lib != want[1] {
		t.Errorf("PyTorch loads its own copy first, not %+v", lib)
	}
	if lib, found := OfPython(python.Env{}); found {
		t.Errorf("no Python has %+v", lib)
	}
	if got := Warnings(); len(got) != 1 || !strings.Contains(got[0], "missing") {
		t.Errorf("warnings %q", got)
	}

	for name, i := range map[string]int{"archive": 0, "archive/lib": 0, "archive/lib/libcudnn.so.9.8.0": 0, "env": 2, site: 2, site + "/nvidia/cudnn": 2} {
		if lib, err := At(root + "/" + name); lib.Path != want[i].Path || lib.Version != want[i].Version {
			t.Errorf("At(%s) = %+v, %v", name, lib, err)
		}
	}
	for name, text := range map[string]string{"missing": "no such", "usr": "holds no", "conda/lib/libcublasLt.so.13": "not cuDNN's main"} {
		if _, err := At(root + "/" + name); !usererr.IsBad(err) || !strings.Contains(err.Error(), text) {
			t.Errorf("At(%s): %v", name, err)
		}
	}
}

// The CUDA 12 and 13 wheels share their files, and the later install overwrites the earlier's.
func TestTwoWheelsInOneFolder(t *testing.T) {
	root := machine(t)
	tree(t, root, "nvidia/cudnn/lib/libcudnn.so.9", "nvidia_cudnn_cu12-9.10.2.21.dist-info/RECORD", "nvidia_cudnn_cu13-9.15.1.9.dist-info/RECORD",
		"nvidia/cudnn/include/cudnn_version.h = #define CUDNN_MAJOR 9\n#define CUDNN_MINOR 15\n#define CUDNN_PATCHLEVEL 1\n")
	if lib, err := At(root); lib.Build != "9.15.1.9" || lib.CUDA != 13 {
		t.Errorf("%+v, %v", lib, err)
	}
}

func TestCuDNNOfEachKindOfEnvironment(t *testing.T) {
	const site = "env/lib/python3.11/site-packages"
	for name, test := range map[string]struct {
		files []string
		want  Library
	}{
		"uv with symbolic links": {
			[]string{
				"uv/archive/libcudnn.so.9", site + "/nvidia_cudnn_cu13-9.28.1.4.dist-info/RECORD",
				site + "/nvidia/cudnn/lib/libcudnn.so.9 -> ../../../../../../../uv/archive/libcudnn.so.9",
			},
			Library{"nvidia/cudnn/lib/libcudnn.so.9", "9.28.1", "9.28.1.4", 13, FromPython},
		},
		"conda's pytorch channel": {
			[]string{
				site + "/torch/lib/libcudnn.so.9", "env/lib/libcublasLt.so.12",
				"env/conda-meta/pytorch-2.5.1-py3.11_cuda12.4_cudnn9.1.0_0.json",
				"env/conda-meta/pytorch-cuda-12.4-hc786d27_7.json",
			},
			Library{"torch/lib/libcudnn.so.9", "9.1.0", "", 12, FromPython},
		},
		"a wheel installed over conda's PyTorch": {
			[]string{
				site + "/torch/lib/libcudnn.so.8",
				"env/conda-meta/pytorch-2.5.1-py3.11_cuda12.4_cudnn9.1.0_0.json",
			},
			Library{"torch/lib/libcudnn.so.8", "8", "", 0, FromPython},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := machine(t)
			tree(t, root, test.files...)
			test.want.Path = filepath.Join(root, site, test.want.Path)
			py := python.Env{Prefix: root + "/env", TorchDir: filepath.Join(root, site, "torch")}
			if lib, _ := OfPython(py); lib != test.want {
				t.Errorf("got %+v, want %+v", lib, test.want)
			}
		})
	}
}

func TestRealPrefixes(t *testing.T) {
	for version, cuda := range map[string]int{"8.9.7": 12, "9.10.2": 12, "9.20.0": 12, "9.28.1": 13} {
		path := testenv.CuDNN(t, version)
		if lib, err := At(filepath.Dir(filepath.Dir(path))); lib.Path != path || lib.Version != version || lib.CUDA != cuda {
			t.Errorf("%+v, %v", lib, err)
		}
	}
}

func TestMatch(t *testing.T) {
	libs := []Library{
		{Path: "a", Version: "9.20.0", Build: "9.20.0.48"}, {Path: "b", Version: "9.2.1"},
		{Path: "c", Version: "9.10.1"}, {Path: "d", Version: "9.10.2"}, {Path: "e", Version: "9.10.2"}, {Path: "f", Version: "8"},
	}
	for version, want := range map[string]string{
		"9.20": "a", "9.2": "b", "9": "a", "9.10": "d", "9.10.1": "c", "9.10.2.21": "d", "9.20.0.48": "a", "8": "f",
		"9.20.0.47": "", "9.1": "", "8.9": "", "": "",
	} {
		if lib, found := Match(libs, version); lib.Path != want || found != (want != "") {
			t.Errorf("%q matches %q, want %q", version, lib.Path, want)
		}
	}
}
