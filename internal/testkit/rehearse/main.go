// Rehearse runs a Python command line in a rehearsal, with nothing of convcliff's in between: no step limit
// and no file protection. Developers use it to ask a CUDA build of PyTorch what it does.
//
//	go run ./internal/testkit/rehearse [-device CARD] [-memory BYTES] PYTHON ARGS...
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"os"
	"os/exec"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/host/python"
)

func main() {
	device := flag.String("device", devices.Default, "the card")
	memory := flag.Int64("memory", 0, "the capacity in bytes, in place of the card's")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 {
		log.Fatal("name a Python, and what it is to run")
	}
	if err := run(*device, *memory, flag.Arg(0), flag.Args()[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(device string, memory int64, pythonName string, arguments []string) error {
	card, err := devices.Load(device)
	if err != nil {
		return err
	}
	py, err := python.Find(pythonName)
	if err != nil {
		return err
	}
	own, _ := cudnnlib.OfPython(py)
	restorer, err := targets.NewResolver(targets.None, false, os.Stderr).Restorer(context.Background(), card, own.Version)
	if err != nil {
		return err
	}
	stage := rehearse.Stage{
		Card: card, TotalBytes: cmp.Or(memory, card.TotalBytes), CUDA: py.TorchCUDA, Restorer: restorer.Path,
	}
	env, err := stage.Environment(context.Background())
	if err != nil {
		return err
	}
	cmd := exec.Command(py.Path, arguments...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
