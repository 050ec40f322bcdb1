package main

import (
	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/bench"
	"github.com/convcliff/convcliff/sweeps"
)

// measureFlags holds sweep's flags for measuring on a GPU.
type measureFlags struct{}

func addMeasureFlags(*cobra.Command, *bench.Options) *measureFlags { return &measureFlags{} }

// adapt fits a spec, with the key flags already set, and the bench's options to
// this machine's GPUs. It is not called on a machine that only submits to Slurm.
func (*measureFlags) adapt(*cobra.Command, *sweeps.Spec, *bench.Options) error { return nil }
