package cudnn

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/convcliff/convcliff/internal/dl"
)

// A Library is a loaded cuDNN. It stays loaded until the process ends.
type Library struct {
	lib      *dl.Library
	api      *backend
	hasNVRTC bool
}

// parts lists, for each major version, the libraries that a convolution needs
// beside libcudnn itself, each after those that it depends on.
var parts = map[string][]string{
	"8": {"ops_infer", "ops_train", "cnn_infer", "cnn_train"},
	"9": {"graph", "engines_precompiled", "engines_runtime_compiled", "heuristic", "ops", "cnn"},
}

// Load loads the libcudnn.so.8 or libcudnn.so.9 at path. It first loads the rest
// of that cuDNN, and cuBLASLt and NVRTC, from the same conda prefix or set of
// wheels if they are there, since cuDNN aborts the process when one is missing.
func Load(path string) (*Library, error) {
	l, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("load cuDNN from %s: %w", path, err)
	}
	return l, nil
}

func load(path string) (*Library, error) {
	if !dl.Available {
		return nil, dl.ErrUnavailable
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	lib, err := dl.Open(path)
	if err != nil {
		return nil, err
	}
	dir, err := loadParts(path)
	if err != nil {
		return nil, err
	}
	api, err := newBackend(lib)
	if err != nil {
		return nil, err
	}
	cuda := api.cudaVersion() / 1000
	if err := loadCompanion(dir, fmt.Sprintf("libcublasLt.so.%d", cuda), "cublas", cuda); err != nil {
		return nil, fmt.Errorf("it needs cuBLAS for CUDA %d: %w", cuda, err)
	}
	nvrtc := fmt.Sprintf("libnvrtc.so.%d", cuda)
	if cuda == 11 {
		nvrtc += ".2"
	}
	return &Library{lib: lib, api: api, hasNVRTC: loadCompanion(dir, nvrtc, "cuda_nvrtc", cuda) == nil}, nil
}

// loadParts loads the parts by path, so that those of another cuDNN on
// LD_LIBRARY_PATH cannot be mixed in, and returns their folder.
func loadParts(path string) (dir string, err error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && strings.HasPrefix(filepath.Base(resolved), "libcudnn.so.") {
		path = resolved
	}
	dir = filepath.Dir(path)
	major, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), "libcudnn.so."), ".")
	if parts[major] == nil {
		return "", errors.New("it is neither libcudnn.so.8 nor libcudnn.so.9")
	}
	for _, part := range parts[major] {
		file := filepath.Join(dir, "libcudnn_"+part+".so."+major)
		if _, err := os.Stat(file); err != nil {
			return "", fmt.Errorf("the installation is incomplete: %s is missing; install it again", filepath.Base(file))
		}
		if _, err := dl.Open(file); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// loadCompanion loads a CUDA library from beside cuDNN, from its wheel, or from the system.
func loadCompanion(dir, name, wheel string, cuda int) error {
	for _, folder := range []string{dir, filepath.Join(dir, "..", "..", wheel, "lib"), filepath.Join(dir, "..", "..", fmt.Sprint("cu", cuda), "lib")} {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			_, err = dl.Open(filepath.Join(folder, name))
			return err
		}
	}
	_, err := dl.Open(name)
	return err
}

// Path returns the file that was loaded.
func (l *Library) Path() string { return l.lib.Path() }

// Version returns the library's own word for its version, such as "9.10.2".
func (l *Library) Version() string {
	n := l.api.version()
	if n < 90000 {
		return fmt.Sprintf("%d.%d.%d", n/1000, n%1000/100, n%100)
	}
	return fmt.Sprintf("%d.%d.%d", n/10000, n%10000/100, n%100)
}

// HasNVRTC reports whether NVRTC was found. Without it, cuDNN leaves its
// runtime-compiled engines out of the ranking.
func (l *Library) HasNVRTC() bool { return l.hasNVRTC }
