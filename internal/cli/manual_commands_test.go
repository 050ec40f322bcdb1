package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

const commandsOpening = `<!-- Generated from the commands' help by: go test ./internal/cli -run CommandReference -update -->

# Commands

Data goes to standard output, and progress and warnings to standard error.
Every command takes --help. To set up your shell's completion, see "convcliff completion --help".

## Exit codes

| Code | Meaning |
|---|---|
| 0 | Done. A case that runs out of memory is a result, and not an error. |
| 1 | It failed or was interrupted; a gate could not check everything; or a check of selftest failed. |
| 2 | Bad usage or input. The message names the flag, or the file and line. |
| 3 | [A gate](../guide/upgrades.md#the-gate) failed, in compare or in model. |

The exception is watch, which exits with [its program's status](../guide/watch.md#signals-and-exit-status).
`

func TestCommandReference(t *testing.T) {
	const path = "../../docs/reference/commands.md"
	want := commandReference(newRoot())
	if testenv.Updating() {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(readPage(t, "reference/commands.md"), want); diff != "" {
		t.Errorf("the page is out of date; run `go test ./internal/cli -run CommandReference -update`:\n%s", diff)
	}
}

// commandReference returns a page with each command's help. Most commands take the flags of a case and of a target,
// so a flag that several have is described once, at the end. cobra's own generator would repeat it.
func commandReference(root *cobra.Command) string {
	commands := runnableUnder(root)
	uses := map[flagRow]int{}
	for _, cmd := range commands {
		for _, row := range flagRows(cmd.LocalFlags()) {
			uses[row]++
		}
	}
	var page strings.Builder
	page.WriteString(commandsOpening)
	shared := flagRows(root.PersistentFlags())
	for _, cmd := range commands {
		usage := strings.ReplaceAll(cmd.UseLine(), "\n  ", "\n")
		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s\n```\n", strings.TrimPrefix(cmd.CommandPath(), "convcliff "), usage)
		fmt.Fprintf(&page, "\n%s\n", helpAsMarkdown(cmd))
		if cmd.Example != "" {
			fmt.Fprintf(&page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
		}
		var own []flagRow
		var sharedNames []string
		for _, row := range flagRows(cmd.LocalFlags()) {
			nameTaken := slices.ContainsFunc(shared, func(other flagRow) bool { return other.name == row.name && other != row })
			if uses[row] == 1 || nameTaken {
				own = append(own, row)
				continue
			}
			sharedNames = append(sharedNames, "`--"+row.name+"`")
			if !slices.Contains(shared, row) {
				shared = append(shared, row)
			}
		}
		page.WriteString(flagTable(own))
		if len(sharedNames) > 0 {
			fmt.Fprintf(&page, "\n[Shared flags](#shared-flags): %s\n", strings.Join(sharedNames, ", "))
		}
	}
	return page.String() + "\n## Shared flags\n" + flagTable(shared)
}

func runnableUnder(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() {
			commands = append(commands, runnableUnder(cmd)...)
		} else if cmd.IsAvailableCommand() {
			commands = append(commands, cmd)
		}
	}
	return commands
}

var escapeMarkdown = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`).Replace

// helpAsMarkdown returns a command's description. Its indented lines become a list.
func helpAsMarkdown(cmd *cobra.Command) string {
	if cmd.Long == "" {
		return cmd.Short + "."
	}
	return strings.ReplaceAll(escapeMarkdown(strings.TrimSpace(cmd.Long)), "\n  ", "\n- ")
}

type flagRow struct{ name, spelling, meaning string }

func flagRows(flags *pflag.FlagSet) (rows []flagRow) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		alone := pflag.NewFlagSet("", pflag.ContinueOnError) // pflag knows which defaults are worth showing.
		alone.AddFlag(f)
		spelling, meaning, _ := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "  ")
		rows = append(rows, flagRow{f.Name, spelling, strings.TrimSpace(meaning)})
	})
	return rows
}

func flagTable(rows []flagRow) string {
	if len(rows) == 0 {
		return ""
	}
	table := "\n| Flag | Meaning |\n|---|---|\n"
	for _, row := range rows {
		table += fmt.Sprintf("| `%s` | %s |\n", row.spelling, escapeMarkdown(row.meaning))
	}
	return table
}
