package output

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Inputs are the files that a command reads. The zero value has none.
type Inputs struct {
	names []string
	files []fs.FileInfo
}

// Add notes each word that names a file. Others are passed over, so it may be given all of a command line.
func (in *Inputs) Add(words ...string) {
	for _, word := range words {
		if info, err := os.Stat(input.ExpandHome(word)); err == nil {
			in.add(word, info)
		}
	}
}

// AddStandardInput notes the file that standard input is redirected from, if it is.
func (in *Inputs) AddStandardInput(r io.Reader) {
	if file, isFile := r.(*os.File); isFile {
		if info, err := file.Stat(); err == nil {
			in.add("standard input", info)
		}
	}
}

func (in *Inputs) add(name string, info fs.FileInfo) {
	if info.Mode().IsRegular() {
		in.names, in.files = append(in.names, name), append(in.files, info)
	}
}

// Protect returns an error if one of a command's outputs is one of its inputs, under any name, or
// if two outputs are one file. Empty paths are passed over.
func (in *Inputs) Protect(outputs ...string) error {
	seen := map[string]bool{}
	for _, path := range outputs {
		if path == "" || path == "-" {
			continue
		}
		info, err := os.Stat(path)
		if err == nil && !info.Mode().IsRegular() {
			continue
		}
		for i, file := range in.files {
			if err == nil && os.SameFile(info, file) {
				return usererr.Errorf("%s would replace %s, which this command reads; choose another name",
					path, describe(in.names[i], path))
			}
		}
		whole, _ := filepath.Abs(behindLinks(path)) // With no working folder, nothing can be written anyway.
		if seen[whole] {
			return usererr.Errorf("two outputs name the same file, %s", path)
		}
		seen[whole] = true
	}
	return nil
}

func describe(inputName, outputPath string) string {
	if inputName == outputPath {
		return "the file itself"
	}
	return inputName
}
