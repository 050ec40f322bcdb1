// Package slurm runs a sweep as a Slurm job array, one shard to a task.
//
// An [Array] holds the sweep's own command. [Array.Script] adds each task's shard and file to it, and
// [Array.Submit] gives that script to sbatch.
package slurm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
)

// An Array is a sweep to be run in shards.
type Array struct {
	Shards int
	// Command is the sweep's whole command, without its output, shard and resume flags.
	Command []string
	// Dir is the absolute folder that the command runs in.
	Dir string
	// Output is the name that the shards' files are made from.
	Output string
	// Options are for sbatch, each as one word: "--partition=gpu". They beat the script's own.
	Options []string
	// Environment holds NAME=value entries that the script sets, whatever sbatch exports.
	Environment []string
}

// targetVariables are those, besides convcliff's own, that decide which Python and cuDNN a sweep finds.
var targetVariables = []string{
	"PATH", "HOME", "XDG_CACHE_HOME", "LD_LIBRARY_PATH", "CONDA_PREFIX", "VIRTUAL_ENV",
	"PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "PYENV_ROOT", "PYENV_VERSION",
	"CUDNN_PATH", "CUDNN_HOME", "CUDNN_ROOT", "CUDA_HOME", "CUDA_PATH", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF",
}

var ownVariable = regexp.MustCompile(`^CONVCLIFF_\w+$`)

// TargetEnvironment returns the entries of an environment that decide a sweep's target.
func TargetEnvironment(environment []string) []string {
	entries := each.Keep(environment, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return ownVariable.MatchString(name) || slices.Contains(targetVariables, name)
	})
	slices.Sort(entries)
	return entries
}

// File returns the results file of a shard: for "big.jsonl", "big.shard-2-of-8.jsonl".
func (a Array) File(shard int) string { return a.name(strconv.Itoa(shard), a.extension()) }

// Pattern returns a shell pattern for the files of all shards.
func (a Array) Pattern() string { return a.shellName("*") }

func (a Array) extension() string {
	if extension := filepath.Ext(a.Output); extension != "" && extension != ".log" {
		return extension
	}
	return ".jsonl"
}

func (a Array) stem() string { return strings.TrimSuffix(a.Output, a.extension()) + ".shard-" }

func (a Array) name(shard, extension string) string {
	return fmt.Sprintf("%s%s-of-%d%s", a.stem(), shard, a.Shards, extension)
}

// shellName is File for a shard that the shell works out.
func (a Array) shellName(shard string) string {
	return cmdline.Quote(a.stem()) + shard + cmdline.Quote(fmt.Sprintf("-of-%d%s", a.Shards, a.extension()))
}

// Script returns the batch script. Every task resumes its own file, so one that
// is requeued, or submitted again, runs only what is missing.
func (a Array) Script() (string, error) {
	for _, word := range slices.Concat([]string{a.Dir, a.Output}, a.Options, a.Command, a.Environment) {
		if strings.ContainsFunc(word, unicode.IsControl) {
			return "", usererr.Errorf("%q has a control character, which cannot stand in a batch script", phrase.Clip(word))
		}
	}
	var b strings.Builder
	b.WriteString("#!/bin/sh\n")
	for _, option := range a.allOptions() {
		if !strings.HasPrefix(option, "-") {
			return "", usererr.Errorf("%q is not an option of sbatch; write it as --name=value", option)
		}
		fmt.Fprintf(&b, "#SBATCH %s\n", directive(option))
	}
	b.WriteString("\n")
	for _, entry := range a.Environment {
		name, value, _ := strings.Cut(entry, "=")
		fmt.Fprintf(&b, "export %s=%s\n", name, cmdline.Quote(value))
	}
	fmt.Fprintf(&b, "\nexec %s \\\n    --shard \"$SLURM_ARRAY_TASK_ID/%d\" --resume --output=%s\n",
		cmdline.Join(a.Command...), a.Shards, a.shellName(`"$SLURM_ARRAY_TASK_ID"`))
	return b.String(), nil
}

func (a Array) allOptions() []string {
	log := Array{Shards: a.Shards, Output: strings.ReplaceAll(a.Output, "%", "%%")}.name("%a", ".log")
	return append([]string{
		"--job-name=convcliff", fmt.Sprintf("--array=0-%d", a.Shards-1), "--requeue",
		"--chdir=" + a.Dir, "--output=" + log, "--open-mode=append",
	}, a.Options...)
}

// directive quotes an option's value for sbatch, which reads it without a shell.
func directive(option string) string {
	name, value, ok := strings.Cut(option, "=")
	if !ok || !strings.ContainsAny(value, " \"'#\\") {
		return option
	}
	return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

// Submit starts the job, and returns its ID. If the shards' files are to be replaced, it begins their replacements,
// which the tasks finish since they always resume.
func (a Array) Submit(ctx context.Context, replace bool) (id string, err error) {
	for shard := 0; replace && shard < a.Shards; shard++ {
		r := output.Replace(a.File(shard))
		defer func() {
			if err != nil {
				err = errors.Join(err, r.End(false))
			}
		}()
		if err := r.Start(); err != nil {
			return "", err
		}
	}
	return a.sbatch(ctx)
}

// sbatch gives the script to sbatch. The options go on its command
// line too, since variables such as SBATCH_PARTITION beat a script's own lines.
func (a Array) sbatch(ctx context.Context) (string, error) {
	script, err := a.Script()
	if err != nil {
		return "", err
	}
	args := []string{"--parsable"}
	for _, option := range a.allOptions() {
		if name, value, spaced := strings.Cut(option, " "); spaced && !strings.Contains(name, "=") {
			args = append(args, name, value) // "-p gpu"
		} else {
			args = append(args, option)
		}
	}
	var complaints bytes.Buffer
	sbatch := exec.CommandContext(ctx, "sbatch", args...)
	sbatch.Stdin, sbatch.Stderr = strings.NewReader(script), &complaints
	out, err := sbatch.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("sbatch is not on PATH; run this on the cluster's login node, " +
			"or print the script with --dry-run")
	} else if err != nil {
		return "", fmt.Errorf("sbatch refused the job (%w): %s", err, strings.TrimSpace(complaints.String()))
	}
	id, _, _ := strings.Cut(strings.TrimSpace(string(out)), ";")
	return id, nil
}
