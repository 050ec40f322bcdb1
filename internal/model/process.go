package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/convcliff/convcliff/internal/host/python"
	pythonsource "github.com/convcliff/convcliff/python"
)

// workerProgram is the Python program that runs a model, traced or for real.
func workerProgram(prepare func(folder string) ([]string, error), log io.Writer) python.Program {
	return python.Program{
		Files: pythonsource.Files, Main: "convcliff_worker/run_model.py", Prepare: prepare, Log: log, Supervises: true,
	}
}

// startTracer starts the tracer in a Python, and sends all that it prints to log.
func startTracer(path string, log io.Writer) (*python.Process, error) {
	process, err := python.Start(path, workerProgram(prepareTrace, log))
	if err != nil {
		return nil, fmt.Errorf("start the tracer: %w", err)
	}
	return process, nil
}

// prepareTrace returns an environment in which the traced code takes no real GPU, and hides no module in TorchScript.
func prepareTrace(folder string) ([]string, error) {
	env, err := prepareFolder(folder)
	return append(env, "CUDA_VISIBLE_DEVICES=", "PYTORCH_JIT=0"), err
}

// prepareFolder returns an environment in which the user's code does not log its few steps as an experiment.
func prepareFolder(folder string) (env []string, err error) {
	temporary := filepath.Join(folder, "tmp")
	return []string{
		"PYTHONUNBUFFERED=1", "WANDB_MODE=disabled",
		"MPLBACKEND=Agg", "MPLCONFIGDIR=" + filepath.Join(folder, "matplotlib"), "TMPDIR=" + temporary,
	}, os.Mkdir(temporary, 0o700)
}

// receive returns the next event. On the way it keeps the downloads that the tracer offers.
func (s *Tracer) receive(ctx context.Context) (event, error) {
	for {
		var e event
		line, err := s.process.Receive(ctx, 0)
		if ended, ok := errors.AsType[*python.Ended](err); ok {
			return e, fmt.Errorf("%s ended while it loaded the model (%v)", s.python, ended.State)
		}
		if err == nil {
			err = json.Unmarshal(line, &e)
		}
		if err != nil {
			return e, fmt.Errorf("read the trace: %w", err)
		}
		if e.Type != "keep?" {
			return e, nil
		}
		s.process.Send(keepDownloads(e.Files))
	}
}
