package input

import (
	"os"
	"path/filepath"
	"strings"
)

// ExpandHome expands a leading "~/", which shells leave alone in --flag=~/path and in a spec.
func ExpandHome(path string) string {
	rest, found := strings.CutPrefix(path, "~/")
	home, err := os.UserHomeDir()
	if !found || err != nil {
		return path
	}
	return filepath.Join(home, rest)
}
