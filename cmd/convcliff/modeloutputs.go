package main

import (
	"github.com/spf13/cobra"

	"github.com/convcliff/convcliff/internal/model"
)

type modelOutputs struct{}

func addModelOutputs(*cobra.Command) *modelOutputs   { return nil }
func (*modelOutputs) check() error              { return nil }
func (*modelOutputs) write(*model.Report) error { return nil }
