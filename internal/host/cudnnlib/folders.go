package cudnnlib

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
)

const wheelFolder = "nvidia/cudnn/lib"

// layouts holds the folders under a prefix where packagers put cuDNN.
var layouts = []string{
	".", "lib", "lib64", "lib/*-linux-gnu", "lib/[0-9]*", "targets/*-linux/lib", wheelFolder,
	"lib/python3*/*-packages/torch/lib", "lib/python3*/*-packages/" + wheelFolder, "torch/lib",
}

// mainLibrary matches libcudnn.so.9, libcudnn.so.9.10.2 and a repaired wheel's libcudnn-1a2b3c4d.so.8.
var mainLibrary = regexp.MustCompile(`^libcudnn(?:-[0-9a-f]+)?\.so\.(\d+(?:\.\d+)*)$`)

// under returns the libraries at a file or under a prefix, newest first.
func under(path, source string) []Library {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		for _, lib := range inFolder(filepath.Dir(path), source) {
			if resolve(lib.Path) == resolve(path) {
				return []Library{lib}
			}
		}
		return describeAll([]string{path}, source)
	}
	var libs []Library
	for _, layout := range layouts {
		for _, dir := range glob(path, layout) {
			libs = append(libs, inFolder(dir, source)...)
		}
	}
	return newestFirst(distinct(libs))
}

// inFolder returns the libraries in one folder, each by its shortest name, newest first.
func inFolder(dir, source string) []Library {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil
	}
	// Asking by name is far quicker than listing a system folder.
	names := []string{"libcudnn.so.10", "libcudnn.so.9", "libcudnn.so.8"}
	libs := describeAll(each.Map(names, func(name string) string { return filepath.Join(dir, name) }), source)
	if len(libs) == 0 && source != FromSystem {
		libs = describeAll(glob(dir, "libcudnn*"), source)
	}
	return newestFirst(distinct(libs))
}

// systemFolders returns the loader's folders, then those of NVIDIA's installers and of cluster modules.
func systemFolders() []string {
	dirs := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	for _, conf := range glob(systemRoot, "etc/ld.so.conf.d/*.conf") {
		text, _ := os.ReadFile(conf) // An unreadable file names no folder.
		for line := range strings.Lines(string(text)) {
			line, _, _ = strings.Cut(line, "#")
			if strings.HasPrefix(line, "/") {
				dirs = append(dirs, filepath.Join(systemRoot, strings.TrimSpace(line)))
			}
		}
	}
	for _, dir := range []string{"usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64",
		"usr/lib", "usr/local/lib", "usr/local/cuda/lib64", "opt/cuda/lib64"} {
		dirs = append(dirs, filepath.Join(systemRoot, dir))
	}
	for _, variable := range []string{"CUDNN_PATH", "CUDNN_HOME", "CUDNN_ROOT", "CUDA_HOME", "CUDA_PATH"} {
		if prefix := os.Getenv(variable); prefix != "" {
			dirs = append(dirs, filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64"))
		}
	}
	return each.Keep(dirs, filepath.IsAbs) // A relative entry would load code from the working folder.
}

// systemRoot is a variable so that tests can supply a system of their own.
var systemRoot = "/"

// glob matches a pattern under dir, whose own name may hold any character.
func glob(dir, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), pattern) // It fails only on a malformed pattern.
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	return paths
}

// resolve follows links, and returns path itself where it cannot.
func resolve(path string) string {
	if file, err := filepath.EvalSymlinks(path); err == nil {
		return file
	}
	return path
}
