package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/report/doc"
)

// fitHelp keeps the help of all commands within a terminal's width. For 0 it stays as it is written.
func fitHelp(root *cobra.Command, width int) {
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ",
		fmt.Sprintf(".FlagUsagesWrapped %d ", width)))
	usual := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if width > 0 {
			cmd.Long = doc.Wrap(brokenProse.ReplaceAllString(cmd.Long, "$1 $2"), "", width)
			examples := doc.Build(func(d *doc.Document) { d.Code("sh", brokenCommand.ReplaceAllString(cmd.Example, "")) })
			cmd.Example = strings.TrimRight(examples.Text(width), "\n")
		}
		usual(cmd, args)
	})
}

var (
	brokenProse   = regexp.MustCompile(`(\S)\n(\S)`)
	brokenCommand = regexp.MustCompile(`\\\n +`)
)
