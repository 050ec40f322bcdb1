package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

func cudnnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cudnn",
		Short: "List and install cuDNN releases",
		Example: `  convcliff cudnn list
  convcliff cudnn install 9.10.2`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usererr.Unknown("command", args[0], []string{"list", "install"})
			}
			return cmd.Help()
		},
	}
	cmd.AddCommand(cudnnListCommand(), cudnnInstallCommand())
	return cmd
}

func cudnnListCommand() *cobra.Command {
	var asJSON bool
	var pythonName string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List this machine's cuDNN libraries, the preferred one first",
		Example: `  convcliff cudnn list
  convcliff cudnn list --python .venv --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			py, err := python.Find(pythonName)
			if err != nil {
				return err
			}
			warn(cmd, cudnnlib.Warnings()...)
			libs := cudnnlib.Find(py)
			if len(libs) == 0 {
				warn(cmd, "no cuDNN found; get one with `convcliff cudnn install 9.10.2`")
			}
			if asJSON {
				return encodeWhole(cmd.OutOrStdout(), append([]cudnnlib.Library{}, libs...))
			}
			if len(libs) == 0 {
				return nil
			}
			t := doc.NewTable("version", "CUDA", "source", "path")
			for _, lib := range libs {
				cuda := phrase.Either(lib.CUDA == 0, "?", strconv.Itoa(lib.CUDA))
				t.Add(cmp.Or(lib.Build, lib.Version), cuda, lib.Source, lib.Path)
			}
			return doc.Build(func(d *doc.Document) { d.Table(t) }).Write(cmd.OutOrStdout(), doc.Terminal)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	cmd.Flags().StringVar(&pythonName, "python", "",
		"the Python or environment to look in, or none (default: the active one)")
	return cmd
}

func cudnnInstallCommand() *cobra.Command {
	var cuda int
	cmd := &cobra.Command{
		Use:   "install VERSION...",
		Short: "Install cuDNN into convcliff's cache",
		Long: `Install cuDNN, with cuBLAS and NVRTC, into convcliff's cache, and print the
library's path. It uses micromamba, mamba, conda, uv or pip, prefers a CUDA 12
build, and changes none of your environments. NVIDIA's licence applies.`,
		Example: `  convcliff cudnn install 9.10.2
  convcliff cudnn install 9.17 9.20
  convcliff cudnn install 9.28 --cuda 13`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usererr.Errorf("name a version, such as 9.10.2")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, versions []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			losesPlans := false
			for _, wanted := range versions {
				lib, err := cudnnlib.InstallFor(ctx, wanted, cuda, cmd.ErrOrStderr())
				if err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), lib.Path)
				losesPlans = losesPlans || version.LosesPlans(lib.Version)
			}
			if _, found := cudnnlib.Match(cudnnlib.Find(python.Env{}), version.Restorer); losesPlans && !found {
				warn(cmd, "with no GPU, cuDNN 9.8 to 9.11 need 9.12 beside them for some plans of 1D and 2D layers; "+
					"get it with `convcliff cudnn install "+version.Restorer+"`")
			}
			return nil
		},
	}
	cmd.Flags().IntVar(&cuda, "cuda", cudnnlib.AnyCUDA, "take only the build for this CUDA: 11, 12 or 13")
	return cmd
}
