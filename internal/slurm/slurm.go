// Package slurm runs a sweep as a Slurm job array, one shard to a task.
package slurm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/convcliff/convcliff/internal/cmdline"
	"github.com/convcliff/convcliff/internal/input"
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
	for _, word := range append(append([]string{a.Dir, a.Output}, a.Options...), a.Command...) {
		if strings.ContainsFunc(word, unicode.IsControl) {
			return "", input.Errorf("%q has a control character, which cannot stand in a batch script", input.Clip(word))
		}
	}
	log := Array{Shards: a.Shards, Output: strings.ReplaceAll(a.Output, "%", "%%")}.name("%a", ".log")
	own := []string{
		"--job-name=convcliff", fmt.Sprintf("--array=0-%d", a.Shards-1), "--requeue",
		"--chdir=" + a.Dir, "--output=" + log, "--open-mode=append",
	}
	var b strings.Builder
	b.WriteString("#!/bin/sh\n")
	for _, option := range append(own, a.Options...) {
		if !strings.HasPrefix(option, "-") {
			return "", input.Errorf("%q is not an option of sbatch; write it as --name=value", option)
		}
		fmt.Fprintf(&b, "#SBATCH %s\n", directive(option))
	}
	fmt.Fprintf(&b, "\nexec %s \\\n    --shard \"$SLURM_ARRAY_TASK_ID/%d\" --resume --output=%s\n",
		cmdline.Join(a.Command...), a.Shards, a.shellName(`"$SLURM_ARRAY_TASK_ID"`))
	return b.String(), nil
}

// directive quotes an option's value for sbatch, which reads it without a shell.
func directive(option string) string {
	name, value, ok := strings.Cut(option, "=")
	if !ok || !strings.ContainsAny(value, " \"'#\\") {
		return option
	}
	return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

// Submit gives a script to sbatch, and returns the job's ID.
func Submit(ctx context.Context, script string) (string, error) {
	var complaints bytes.Buffer
	sbatch := exec.CommandContext(ctx, "sbatch", "--parsable")
	sbatch.Stdin, sbatch.Stderr = strings.NewReader(script), &complaints
	out, err := sbatch.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("sbatch is not on PATH; run this on the cluster's login node, or print the script with --dry-run")
	} else if err != nil {
		return "", fmt.Errorf("sbatch refused the job (%w): %s", err, strings.TrimSpace(complaints.String()))
	}
	id, _, _ := strings.Cut(strings.TrimSpace(string(out)), ";")
	return id, nil
}
