package cudnnlib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/child"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/version"
)

// attempt is one tool asked for one CUDA's build.
type attempt struct {
	tool string
	cuda int
	// command lacks only its last word, the folder to fill.
	command []string
}

// cudaMajors returns the CUDA builds that a version may have, best first. CUDA 12
// comes first because CUDA 13 needs driver 580, which many clusters lack.
//
// It goes by ranges, so that it holds for releases newer than those that are known.
func cudaMajors(release string) []int {
	var majors []int
	if !version.Before(release, "8.8") {
		majors = append(majors, 12)
	}
	if !version.Before(release, "9.12") {
		majors = append(majors, 13)
	}
	if version.Compare(release, "9.11") < 0 {
		majors = append(majors, 11)
	}
	return majors
}

// attempts returns the ways to get a version, built for one of some CUDA majors, best first.
func attempts(version string, majors []int) []attempt {
	var tries []attempt
	conda, uv, pip := findTool("micromamba", "mamba", "conda"), findTool("uv"), findTool("pip", "pip3")
	for _, cuda := range majors {
		if conda != "" {
			tries = append(tries, attempt{conda, cuda, slices.Concat(
				[]string{conda, "create", "--yes", "--override-channels", "--channel", "conda-forge"},
				condaPackages(version, cuda), []string{"--prefix"})})
		}
		wheels := append(wheelPackages(version, cuda), "--only-binary", ":all:", "--quiet", "--target")
		if uv != "" {
			// A user's setting of symbolic links would leave an install that `uv cache clean` breaks.
			command := []string{uv, "pip", "install", "--link-mode=hardlink"}
			tries = append(tries, attempt{uv, cuda, append(command, wheels...)})
		}
		if pip != "" {
			tries = append(tries, attempt{pip, cuda, append([]string{pip, "install", "--no-user", "--no-input",
				"--disable-pip-version-check", "--retries", "2"}, wheels...)})
		}
	}
	return tries
}

func findTool(names ...string) string {
	return each.First(names, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
}

func condaPackages(wanted string, cuda int) []string {
	name := phrase.Either(version.Before(wanted, "9.10.1"), "cudnn", "libcudnn")
	packages := []string{name + "=" + wanted, fmt.Sprintf("cuda-version=%d", cuda)}
	if cuda == 11 {
		return append(packages, "cudatoolkit")
	}
	return append(packages, "libcublas", "cuda-nvrtc")
}

func wheelPackages(version string, cuda int) []string {
	if strings.Count(version, ".") < 3 {
		version += ".*"
	}
	cudnn := fmt.Sprintf("nvidia-cudnn-cu%d==%s", cuda, version)
	if cuda >= 13 { // From CUDA 13 on, these wheels have no suffix.
		return []string{cudnn, fmt.Sprintf("nvidia-cublas==%d.*", cuda), fmt.Sprintf("nvidia-cuda-nvrtc==%d.*", cuda)}
	}
	return []string{cudnn, fmt.Sprintf("nvidia-cublas-cu%d", cuda), fmt.Sprintf("nvidia-cuda-nvrtc-cu%d", cuda)}
}

// run fills prefix. The tool unpacks in scratch, since /tmp is often too small for these packages.
func (a attempt) run(ctx context.Context, prefix, scratch string) error {
	var output child.Tail
	cmd := exec.Command(a.command[0], append(slices.Clone(a.command[1:]), prefix)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch, "PIP_REQUIRE_VIRTUALENV=0",
		"NO_COLOR=1", "CONDA_REGISTER_ENVS=false")
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, 5*time.Second
	kill, err := child.Start(cmd)
	if err != nil {
		return err
	}
	defer kill()
	defer context.AfterFunc(ctx, kill)()
	if err := cmd.Wait(); err != nil {
		return errors.New(cmp.Or(strings.Join(output.Lines(a.lines()), "\n    "), err.Error()))
	}
	return nil
}

// lines is how much of the tool's last output tells why it failed.
func (a attempt) lines() int {
	switch a.tool {
	case "conda": // It ends with paragraphs of advice.
		return 16
	case "uv": // It ends with a chain of causes.
		return 8
	}
	return 4
}
