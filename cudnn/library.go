package cudnn

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/convcliff/convcliff/internal/host/dl"
	"github.com/convcliff/convcliff/internal/version"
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

// laterParts are those that only newer releases of cuDNN 9 have.
var laterParts = []string{"engines_tensor_ir", "ext"}

// Load loads the libcudnn.so.8 or libcudnn.so.9 at path. It first loads the rest
// of that cuDNN, and cuBLASLt and NVRTC, from the same conda prefix or set of
// wheels if they are there, since cuDNN aborts the process when one is missing.
// After [LoadDriverStub] it needs no cuBLASLt.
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
	// A linked environment has cuDNN's companions beside the link, and not beside its target.
	near := neighbourhood{filepath.Dir(path), dir}
	switch {
	case planningOnly.Load():
		if api.cublasLtHandles, err = loadCuBLASLtStub(cuda); err != nil {
			return nil, fmt.Errorf("load the stub of cuBLASLt: %w", err)
		}
	case api.release >= 8900: // Before, cuBLASLt is linked in.
		if err := near.loadCompanion(fmt.Sprintf("libcublasLt.so.%d", cuda), "cublas", cuda); err != nil {
			return nil, fmt.Errorf("it needs cuBLAS for CUDA %d: %w", cuda, err)
		}
	}
	nvrtc := fmt.Sprintf("libnvrtc.so.%d", cuda)
	if cuda == 11 {
		nvrtc += ".2"
	}
	// NVRTC opens its built-ins by name when it first compiles, and finds them in a wheel only if they are loaded.
	near.load(fmt.Sprintf("libnvrtc-builtins.so.%d.*", cuda), "cuda_nvrtc", cuda)
	return &Library{lib: lib, api: api, hasNVRTC: near.loadCompanion(nvrtc, "cuda_nvrtc", cuda) == nil}, nil
}

// loadParts loads the parts by path, so that those of another cuDNN on
// LD_LIBRARY_PATH cannot be mixed in, and returns their folder.
func loadParts(path string) (dir string, err error) {
	near := neighbourhood{filepath.Dir(path)}
	if resolved, err := filepath.EvalSymlinks(path); err == nil &&
		strings.HasPrefix(filepath.Base(resolved), "libcudnn.so.") {
		path = resolved
	}
	dir = filepath.Dir(path)
	near = append(near, dir)
	major, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), "libcudnn.so."), ".")
	if parts[major] == nil {
		return "", errors.New("it is neither libcudnn.so.8 nor libcudnn.so.9")
	}
	if major == "8" { // It needs all of cuBLAS, and cannot say for which CUDA until it is loaded.
		for _, cuda := range []int{11, 12} {
			near.load(fmt.Sprint("libcublasLt.so.", cuda), "cublas", cuda)
			near.load(fmt.Sprint("libcublas.so.", cuda), "cublas", cuda)
		}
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
	for _, part := range laterParts {
		_, _ = dl.Open(filepath.Join(dir, "libcudnn_"+part+".so."+major)) // cuDNN reports one that it needs and lacks.
	}
	return dir, nil
}

// A neighbourhood is the folders that cuDNN is in. Its companions are there, or nearby.
type neighbourhood []string

// find returns the first file that matches a pattern in cuDNN's folder, in a wheel next
// to cuDNN's own, or in the prefix whose site-packages has cuDNN in torch/lib. Else it is "".
func (n neighbourhood) find(pattern, wheel string, cuda int) string {
	nearby := []string{
		".",
		"../../" + wheel + "/lib",
		fmt.Sprintf("../../cu%d/lib", cuda),
		"../../nvidia/" + wheel + "/lib", // from torch/lib to a wheel
		"../../../..",                    // from lib/pythonX.Y/site-packages/torch/lib to lib
	}
	for _, dir := range n {
		for _, way := range nearby {
			folder := filepath.Join(dir, way)
			if names, _ := fs.Glob(os.DirFS(folder), pattern); len(names) > 0 {
				return filepath.Join(folder, names[0])
			}
		}
	}
	return ""
}

// load loads an optional library from one of the folders that find searches. It never asks the system.
func (n neighbourhood) load(pattern, wheel string, cuda int) {
	if path := n.find(pattern, wheel, cuda); path != "" {
		_, _ = dl.Open(path) // Whoever needs it reports that it is missing.
	}
}

// loadCompanion loads a CUDA library from near cuDNN, or else from the system.
func (n neighbourhood) loadCompanion(name, wheel string, cuda int) error {
	_, err := dl.Open(cmp.Or(n.find(name, wheel, cuda), name))
	return err
}

// Version returns the library's own word for its version, such as "9.10.2".
func (l *Library) Version() string {
	return version.OfCuDNN(l.api.release)
}

// CUDAVersion returns the CUDA that the library was built for: 12090 for 12.9.
// It runs only under a driver of that major version or a later one.
func (l *Library) CUDAVersion() int { return l.api.cudaVersion() }

// HasNVRTC reports whether NVRTC was found. Without it, cuDNN leaves its
// runtime-compiled engines out of the ranking.
func (l *Library) HasNVRTC() bool { return l.hasNVRTC }
