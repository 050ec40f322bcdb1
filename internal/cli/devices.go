package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/usererr"
)

func devicesCommand() *cobra.Command {
	var asJSON, all, save, force bool
	cmd := &cobra.Command{
		Use:   "devices [PROFILE | cuda:N] [--save [FILE]]",
		Short: "List the GPUs that can be planned for",
		Long: `List the built-in device profiles, and this machine's GPUs. With a profile's name
or file, check it and print it as a profile file, which you can edit. With --save,
capture a live card's profile, to plan for it elsewhere.

--device also takes a card's name as nvidia-smi or PyTorch prints it. For a card
that is not listed, give its compute capability and size: --device sm86-12gb.`,
		Example: `  convcliff devices
  convcliff devices "NVIDIA GeForce RTX 4070 Ti"
  convcliff devices sm86-12gb > my-card.json
  convcliff devices cuda:1 --save my-card.json`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			resolver, device := targets.NewResolver("", false, cmd.ErrOrStderr()), targets.FirstGPU
			i := slices.IndexFunc(args, targets.IsCUDA)
			if i >= 0 {
				device = args[i]
				args = slices.Delete(args, i, i+1)
			}
			switch {
			case len(args) > 1 || len(args) == 1 && i >= 0 && !save:
				return usererr.Errorf("give one profile, or with --save one GPU and one file")
			case save:
				return saveProfile(cmd, resolver, device, cmp.Or(args...), force)
			case i < 0 && len(args) == 0 && asJSON:
				return encodeJSON(cmd.OutOrStdout(), each.Map(devices.All(), summaryOf))
			case i < 0 && len(args) == 0:
				return listDevices(cmd, resolver, all)
			}
			profile, err := loadProfile(cmd, resolver, device, args)
			if err != nil {
				return err
			}
			warn(cmd, profile.Assumptions()...)
			_, err = cmd.OutOrStdout().Write(profile.File())
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	cmd.Flags().BoolVar(&all, "all", false, allOnATerminal)
	cmd.Flags().BoolVar(&save, "save", false,
		"write a live card's profile to FILE (default: cuda:0's, to its name with .json)")
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE if it exists")
	return cmd
}

func loadProfile(cmd *cobra.Command, resolver *targets.Resolver, device string,
	names []string) (devices.Profile, error) {
	if len(names) > 0 {
		return devices.Load(names[0])
	}
	return resolver.Capture(cmd.Context(), device)
}

func listDevices(cmd *cobra.Command, resolver *targets.Resolver, all bool) (err error) {
	d := deviceList(devices.All())
	d.Gap()
	d.Line("For another card, give its compute capability and size: --device sm86-12gb")
	if resolver.HasGPU(cmd.Context()) {
		var pools []targets.Pool
		pools, err = resolver.Pools(cmd.Context(), "cuda:all")
		d.Title(3, "This machine:")
		for _, pool := range pools {
			for _, card := range pool.Cards {
				d.Line("cuda:%d  %s  %s", card.Ordinal, pool.Profile.Name, pool.Profile.GPU)
			}
		}
	}
	if !all && doc.Width(cmd.OutOrStdout()) > 0 {
		d = d.Short(doc.ScreenLines)
	}
	return cmp.Or(d.Write(cmd.OutOrStdout(), doc.Terminal), err)
}

func saveProfile(cmd *cobra.Command, resolver *targets.Resolver, device, path string, force bool) error {
	profile, err := resolver.Capture(cmd.Context(), device)
	if err != nil {
		return err
	}
	path = cmp.Or(path, profile.Name+".json")
	if err := output.Check(path, force); err != nil {
		return err
	}
	return writeFile(cmd, path, profile.File())
}
