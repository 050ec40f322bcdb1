package cudnnlib

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/version"
)

// describeAll returns the libraries among paths, and passes over all else.
func describeAll(paths []string, source string) []Library {
	var libs []Library
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		m := mainLibrary.FindStringSubmatch(filepath.Base(resolve(path)))
		if m == nil { // Package stores link to files named by their hash.
			m = mainLibrary.FindStringSubmatch(filepath.Base(path))
		}
		if m != nil {
			lib := Library{Path: path, Version: m[1], Source: source}
			lib.readPackage()
			libs = append(libs, lib)
		}
	}
	return libs
}

var (
	wheelRecord = regexp.MustCompile(`^nvidia_cudnn_cu(\d+)-(\d+(?:\.\d+)+)`)
	condaRecord = regexp.MustCompile(`^(?:lib)?cudnn-(\d+(?:\.\d+)+)-`)
	// pytorchRecord matches pytorch-2.5.1-py3.11_cuda12.4_cudnn9.1.0_0.json, from conda's pytorch channel.
	pytorchRecord = regexp.MustCompile(`^pytorch-.*_cuda(\d+)\.\d+_cudnn(\d+(?:\.\d+)*)_`)
	headerPart    = regexp.MustCompile(`(?m)^#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL)\s+(\d+)`)
	cublasName    = regexp.MustCompile(`^libcublas(?:Lt)?(?:-[0-9a-f]+)?\.so\.(\d+)$`)
)

// readPackage completes the version and the CUDA version from the files around the library.
func (l *Library) readPackage() {
	dir := filepath.Dir(l.Path)
	prefix := filepath.Dir(dir)
	l.learn(l.Version)
	for _, header := range glob(prefix, "include/cudnn_version*.h") {
		text, _ := os.ReadFile(header) // An unreadable header tells nothing.
		if m := headerPart.FindAllStringSubmatch(string(text), 3); len(m) == 3 {
			l.learn(m[0][1] + "." + m[1][1] + "." + m[2][1])
		}
	}
	if site, wheel := strings.CutSuffix(dir, wheelFolder); wheel {
		l.readRecords(glob(site, "nvidia_cudnn_cu*.dist-info"), wheelRecord)
		return
	}
	if site, bundled := strings.CutSuffix(dir, "/torch/lib"); bundled {
		condaPrefix := filepath.Join(site, "../../..") // from lib/pythonX.Y/site-packages
		l.readRecords(glob(condaPrefix, "conda-meta/pytorch-*.json"), pytorchRecord)
	}
	for _, record := range glob(prefix, "conda-meta/*cudnn-*.json") {
		if m := condaRecord.FindStringSubmatch(filepath.Base(record)); m != nil {
			l.learn(m[1])
		}
	}
	majors := map[int]bool{}
	for _, path := range glob(dir, "libcublas*") {
		if m := cublasName.FindStringSubmatch(filepath.Base(path)); m != nil {
			l.CUDA, _ = strconv.Atoi(m[1])
			majors[l.CUDA] = true
		}
	}
	if len(majors) > 1 {
		l.CUDA = 0
	}
}

// readRecords learns from the names of package records, in which a pattern finds the CUDA and then the version.
func (l *Library) readRecords(records []string, pattern *regexp.Regexp) {
	for _, record := range records {
		m := pattern.FindStringSubmatch(filepath.Base(record))
		if m != nil && l.learn(m[2]) {
			l.CUDA, _ = strconv.Atoi(m[1])
		}
	}
}

// learn takes a fuller version, if it agrees with what is known, and reports whether it did.
func (l *Library) learn(fuller string) bool {
	if !version.HasPrefix(fuller, l.Version) {
		return false
	}
	l.Version = version.WithoutBuild(fuller)
	if l.Version != fuller {
		l.Build = fuller
	}
	return true
}

// MarshalJSON writes what is unknown as null.
func (l Library) MarshalJSON() ([]byte, error) {
	type plain Library
	entry := struct {
		plain
		Build *string `json:"build"`
		CUDA  *int    `json:"cuda"`
	}{plain: plain(l)}
	if l.Build != "" {
		entry.Build = &l.Build
	}
	if l.CUDA != 0 {
		entry.CUDA = &l.CUDA
	}
	return json.Marshal(entry)
}
