package main

import (
	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/devices"
)

func init() { commands = append(commands, devicesCommand) }

func devicesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "devices [PROFILE]",
		Short: "List the GPUs that can be planned for",
		Long: `List the built-in device profiles. With a profile's name or file, check it and
print it as a profile file, which you can edit to describe another card.`,
		Example: `  convcliff devices
  convcliff devices a10 > my-card.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				profile, err := devices.Load(args[0])
				if err == nil {
					_, err = cmd.OutOrStdout().Write(profile.File())
				}
				return err
			}
			if asJSON {
				return printJSON(cmd, devices.Summaries(devices.All()))
			}
			return devices.WriteTable(cmd.OutOrStdout(), devices.All())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	return cmd
}
