// Package torchtest lets tests run the code that measures in real CUDA PyTorch, with no GPU. Only tests import it.
package torchtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// OnA100 returns a program that is a Python with PyTorch 2.10, and passes for one with an A100. It has the
// rehearsal's stand-in, but without the mark by which the code that measures would refuse it.
func OnA100(t testing.TB) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	card, err := devices.Load("a100-80gb")
	check(err)
	library, err := rehearse.Compile(t.Context(), "-Dconvcliff_rehearsal=convcliff_test_double")
	check(err)
	folder := filepath.Join(t.TempDir(), "double")
	check(rehearse.Install(folder, library))

	stage := rehearse.Stage{Card: card, TotalBytes: card.TotalBytes, CUDA: "12.8", Restorer: testenv.CuDNN(t, "9.12")}
	command := append(stage.EnvironmentFor(folder), testenv.Python(t, "cuda-2.10"))
	path := filepath.Join(folder, "python")
	check(os.WriteFile(path, []byte("#!/bin/sh\nexec env "+cmdline.Join(command...)+` "$@"`+"\n"), 0o755))
	return path
}
