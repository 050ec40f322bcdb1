package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/results"
)

// outputFlags name files that a command writes. Every other word of a command line may name one that it reads.
var outputFlags = []string{"output", "chart", "report", "export-cases", "timeline", "snapshot"}

// inputsOf returns the files that a command line names for reading, and the one behind standard input.
func inputsOf(cmd *cobra.Command, args []string) *output.Inputs {
	words := slices.Clone(args)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(outputFlags, flag.Name) {
			words = append(words, flag.Value.String())
		}
	})
	var in output.Inputs
	for _, word := range words {
		in.Add(word)
		// A word may be a list, FILE:MODEL, or a script's --flag=FILE.
		in.Add(strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(",:=", r) })...)
	}
	in.AddStandardInput(cmd.InOrStdin())
	return &in
}

// outputsOf returns the files that a command's flags name for writing.
func outputsOf(cmd *cobra.Command) (paths []string) {
	for _, name := range outputFlags {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			paths = append(paths, flag.Value.String())
		}
	}
	return paths
}

// prepareFiles runs before every command. It expands ~ in outputs, and refuses one that is also an input.
func prepareFiles(cmd *cobra.Command, args []string) error {
	for _, name := range outputFlags {
		if cmd.Flags().Changed(name) {
			value := cmd.Flags().Lookup(name).Value
			_ = value.Set(input.ExpandHome(value.String())) // A string flag takes any text.
		}
	}
	return inputsOf(cmd, args).Protect(outputsOf(cmd)...)
}

// writeFile writes a whole file, and says so.
func writeFile(cmd *cobra.Command, path string, content []byte) error {
	err := output.WriteBytes(path, content)
	if err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s.\n", path)
	}
	return err
}

// whereUsage is the help of every --where flag, which is a string array.
const whereUsage = "keep records that meet a `CONDITION`: dtype=fp16,bf16, batch=1..4, status!=ok, 'peak>10GiB' (repeatable)"

// tablesOf returns what opens a command's results files, and prints their warnings. The caller closes it.
func tablesOf(cmd *cobra.Command, how results.Reading) *intake.Tables {
	how.Stdin = cmd.InOrStdin()
	return &intake.Tables{Reading: how, Warn: func(texts ...string) { warn(cmd, texts...) }}
}
