package python

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// pastShim returns the interpreter that a pyenv shim would run, since the shim
// takes ten times as long as Python does to start. For any other program, and
// wherever pyenv's choice is not plain, it returns path.
func pastShim(path string) string {
	dir, name := filepath.Split(path)
	root, isShim := strings.CutSuffix(dir, "/shims/")
	if !isShim || os.Getenv("PYENV_DIR") != "" {
		return path
	}
	if script, _ := os.ReadFile(path); !bytes.Contains(script, []byte("PYENV_ROOT=")) {
		return path
	}
	version := pyenvVersion(root)
	if version == "" || version == ".." || strings.ContainsRune(version, '/') {
		return path
	}
	if target, err := exec.LookPath(filepath.Join(root, "versions", version, "bin", name)); err == nil {
		return target
	}
	return path
}

// pyenvVersion returns the first version of the shell's choice, else of the nearest project's, else of the user's.
func pyenvVersion(root string) string {
	choice := []byte(os.Getenv("PYENV_VERSION"))
	dir, err := os.Getwd()
	if err != nil {
		return ""
	}
	for found := len(choice) > 0; !found; dir = filepath.Dir(dir) {
		choice, err = os.ReadFile(filepath.Join(dir, ".python-version"))
		if found = err == nil; !found && dir == filepath.Dir(dir) {
			choice, _ = os.ReadFile(filepath.Join(root, "version")) // Without it, pyenv runs the system's.
			break
		}
	}
	if versions := strings.Fields(strings.ReplaceAll(string(choice), ":", " ")); len(versions) > 0 {
		return versions[0]
	}
	return ""
}
