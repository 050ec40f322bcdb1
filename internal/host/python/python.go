// Package python finds the user's Python and the PyTorch in it, without importing PyTorch.
// [Start] then runs a [Program] in that Python, and the [Process] trades lines of JSON with it.
package python

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Env is a Python environment. The zero value means that there is none.
type Env struct {
	// Path is the absolute path to run. Links are kept, since a venv is known by its link.
	Path string
	// SitePackages holds the folders that imports search, in order, without the working folder.
	SitePackages []string
	// Prefix is sys.prefix.
	Prefix string
	// Torch is torch.__version__, such as "2.10.0+cu128", or "" without PyTorch.
	Torch string
	// TorchCUDA is torch.version.cuda, such as "12.8", or "" for a build without CUDA.
	TorchCUDA string
	// TorchDir is the folder of the torch package, or "".
	TorchDir string
}

//go:embed where.py
var whereScript string

// startLimit allows for a cold network file system.
const startLimit = 30 * time.Second

// Find returns the Python that flag names, else the one in CONVCLIFF_PYTHON,
// else the active one. A name is a program, or the folder of an environment.
// The name "none", or no working Python on PATH, gives the zero Env and no
// error. A named Python that does not work is bad input.
//
// Find starts the interpreter once, so call it once for a command.
func Find(flag string) (Env, error) {
	name, origin := flag, "--python"
	if name == "" {
		name, origin = os.Getenv("CONVCLIFF_PYTHON"), "CONVCLIFF_PYTHON"
	}
	if usererr.Fold(name) == "none" {
		return Env{}, nil
	}
	if name == "" {
		for _, name := range []string{"python3", "python"} {
			if env, err := inspect(name); err == nil {
				return env, nil
			}
		}
		return Env{}, nil
	}
	env, err := inspect(program(name))
	if err != nil {
		return Env{}, usererr.Errorf("%s %s: %w", origin, phrase.Printable(name), err)
	}
	return env, nil
}

// program turns an environment's folder into its interpreter, and expands the
// "~/" that shells leave alone in --python=~/env.
func program(name string) string {
	name = input.ExpandHome(name)
	for _, inside := range []string{"bin/python3", "bin/python"} {
		path := filepath.Join(name, inside)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return name
}

func inspect(name string) (Env, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			return Env{}, errors.New("this folder has no bin/python")
		} else if err == nil && strings.ContainsRune(name, filepath.Separator) {
			return Env{}, errors.New("this file is not executable")
		}
		return Env{}, errors.New("no such program")
	}
	if path, err = filepath.Abs(path); err != nil {
		return Env{}, err
	}
	path = pastShim(path)
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, "-c", whereScript)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	err = cmd.Run()

	// Start-up hooks may print before and after the answer.
	_, answer, _ := strings.Cut(stdout.String(), "\x00convcliff\x00")
	fields := strings.Split(answer, "\x00")
	switch {
	case ctx.Err() != nil:
		return Env{}, fmt.Errorf("it did not start within %v", startLimit)
	case len(fields) < 3 && err != nil:
		said := strings.TrimSpace(stderr.String())
		said = said[strings.LastIndexByte(said, '\n')+1:]
		return Env{}, fmt.Errorf("it does not run as Python 3: %s", phrase.Printable(phrase.Clip(cmp.Or(said, err.Error()))))
	case len(fields) < 3:
		return Env{}, errors.New("it does not answer as Python 3")
	}
	env := Env{Path: path, Prefix: fields[0]}
	for _, dir := range fields[2 : len(fields)-1] {
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !slices.Contains(env.SitePackages, dir) {
			env.SitePackages = append(env.SitePackages, dir)
		}
	}
	env.readTorch(fields[1])
	return env, nil
}

var assignment = regexp.MustCompile(`(?m)^(__version__|cuda)\s*(?::[^=\n]*)?=\s*['"]([\w.+!-]+)['"]`)

// readTorch reads version.py, which PyTorch's build writes. Unlike the
// package's metadata, it has the local part ("+cu128") and the CUDA version.
func (e *Env) readTorch(dir string) {
	if dir == "" {
		return
	}
	text, _ := os.ReadFile(filepath.Join(dir, "version.py")) // Without it, this "torch" is no PyTorch.
	values := map[string]string{}
	for _, m := range assignment.FindAllStringSubmatch(string(text), -1) {
		values[m[1]] = m[2]
	}
	if values["__version__"] != "" {
		e.Torch, e.TorchCUDA, e.TorchDir = values["__version__"], values["cuda"], dir
	}
}
