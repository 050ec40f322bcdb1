// Package cudnnlib finds the cuDNN libraries on this machine, and installs
// more into convcliff's cache. It never loads one.
//
// [Find] lists them, and [Match] picks a version from that list. [InstallFor] unpacks a wheel into the cache,
// where Find then sees it.
package cudnnlib

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

// Library is one installed cuDNN.
type Library struct {
	// Path is the absolute path of libcudnn.so.N.
	Path string `json:"path"`
	// Version is such as "9.10.2", or only "9" when no file tells more.
	Version string `json:"version"`
	// Build is Version with NVIDIA's build number, "9.10.2.21", or "" if unknown.
	Build string `json:"build"`
	// CUDA is the major version of the CUDA that it was built for, or 0 if unknown.
	CUDA int `json:"cuda"`
	// Source says where it was found: one of the From constants.
	Source string `json:"source"`
}

// The values of Library.Source. Find searches all but the first, in this order.
const (
	FromPath     = "path"
	FromVariable = "CONVCLIFF_CUDNN"
	FromPython   = "python"
	FromConda    = "conda"
	FromSystem   = "system"
	FromCache    = "cache"
)

// Find returns every cuDNN in the order of preference: those of
// CONVCLIFF_CUDNN, of py, of the active conda prefix, of the system, and of the
// cache, newest first. A library that is reached in two ways is listed once.
func Find(py python.Env) []Library {
	var libs []Library
	for _, entry := range filepath.SplitList(os.Getenv(FromVariable)) {
		if entry != "" {
			libs = append(libs, under(input.ExpandHome(entry), FromVariable)...)
		}
	}
	libs = append(libs, inPython(py)...)
	if prefix := os.Getenv("CONDA_PREFIX"); prefix != "" {
		libs = append(libs, inFolder(filepath.Join(prefix, "lib"), FromConda)...)
	}
	for _, dir := range systemFolders() {
		libs = append(libs, inFolder(dir, FromSystem)...)
	}
	return distinct(append(libs, cached()...))
}

// Warnings names the entries of CONVCLIFF_CUDNN that hold no cuDNN, which Find passes over.
func Warnings() []string {
	var warnings []string
	for _, entry := range filepath.SplitList(os.Getenv(FromVariable)) {
		if _, err := At(entry); err != nil && entry != "" {
			warnings = append(warnings, FromVariable+": "+err.Error())
		}
	}
	return warnings
}

// OfPython returns the cuDNN that py's PyTorch would load: the one inside the
// torch package, else NVIDIA's wheel, else the one in py's conda prefix.
func OfPython(py python.Env) (Library, bool) {
	libs := inPython(py)
	if len(libs) == 0 {
		return Library{}, false
	}
	return libs[0], true
}

func inPython(py python.Env) []Library {
	var libs []Library
	sites := py.SitePackages
	if py.TorchDir != "" {
		libs = inFolder(filepath.Join(py.TorchDir, "lib"), FromPython)
		// PyTorch's run path leads to the wheels beside it before any others.
		sites = append([]string{filepath.Dir(py.TorchDir)}, sites...)
	}
	for _, site := range sites {
		libs = append(libs, inFolder(filepath.Join(site, wheelFolder), FromPython)...)
	}
	if _, err := os.Stat(filepath.Join(py.Prefix, "conda-meta")); err == nil && py.Prefix != "" {
		libs = append(libs, inFolder(filepath.Join(py.Prefix, "lib"), FromPython)...)
	}
	return libs
}

// At returns the cuDNN that a user named by its file, its folder, or a prefix
// above it: a conda prefix, a venv, site-packages or NVIDIA's unpacked archive.
// Of several there, it returns the newest. None is bad input.
func At(prefixOrFile string) (Library, error) {
	path := input.ExpandHome(prefixOrFile)
	info, err := os.Stat(path)
	if err != nil {
		return Library{}, usererr.Errorf("%s: no such file or folder", phrase.Printable(path))
	}
	if libs := under(path, FromPath); len(libs) > 0 {
		return libs[0], nil
	}
	if info.IsDir() {
		return Library{}, usererr.Errorf("%s holds no libcudnn.so.9 or libcudnn.so.8", phrase.Printable(path))
	}
	return Library{}, usererr.Errorf("%s is not cuDNN's main library; name libcudnn.so.9, libcudnn.so.8 or their folder",
		phrase.Printable(path))
}

// Match returns the library of that version: "9.20" matches 9.20.x and never
// 9.2. Among several it takes the newest, and of equal ones the first.
func Match(libs []Library, wanted string) (Library, bool) {
	var best Library
	for _, lib := range libs {
		if lib.is(wanted) && (best.Version == "" || version.Compare(lib.Version, best.Version) > 0) {
			best = lib
		}
	}
	return best, best.Version != ""
}

func (l Library) is(wanted string) bool {
	if l.Build == "" {
		wanted = version.WithoutBuild(wanted)
	}
	return wanted != "" && (l.Build == wanted || version.HasPrefix(l.Version, wanted))
}

// Cache returns the folder of convcliff's cache, which need not exist.
func Cache() (string, error) {
	if dir := os.Getenv("CONVCLIFF_CACHE"); dir != "" {
		return filepath.Abs(input.ExpandHome(dir))
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder for the cache (%w); set CONVCLIFF_CACHE", err)
	}
	return filepath.Join(dir, "convcliff"), nil
}

func cached() []Library {
	cache, err := Cache()
	if err != nil {
		return nil
	}
	var libs []Library
	for _, prefix := range glob(filepath.Join(cache, "cudnn"), "[0-9]*") {
		libs = append(libs, under(prefix, FromCache)...)
	}
	return newestFirst(libs)
}

func newestFirst(libs []Library) []Library {
	slices.SortStableFunc(libs, func(a, b Library) int { return version.Compare(b.Version, a.Version) })
	return libs
}

func distinct(libs []Library) []Library {
	return each.Distinct(libs, func(lib Library) string { return resolve(lib.Path) })
}
