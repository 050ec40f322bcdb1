package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model/replay"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/results"
)

// A pyTorchRunner runs a subject in the user's own CUDA PyTorch.
// On a profile that is a rehearsal. convcliff_worker/rehearsal is its other half.
type pyTorchRunner struct {
	*trace.Session
	torch *engine.PyTorch
	// snapshot is the file that the next run's memory snapshot goes to, or "".
	snapshot string
	// running is held from a run's start until its figures have been read from their file.
	running sync.Mutex
}

func openPyTorch(ctx context.Context, e *engine.Engine, spec engine.Spec, subject trace.Subject,
	snapshot string) (Runner, error) {
	pyTorch, err := e.OpenPyTorch(ctx, spec)
	if err != nil {
		return nil, err
	}
	r := &pyTorchRunner{torch: pyTorch, snapshot: snapshot}
	if r.Session, err = trace.StartSession(pyTorch.Python.Path, subject, r.environment, e.Options().Log); err != nil {
		return nil, err
	}
	settings := trace.Settings{
		Rehearsal: pyTorch.Evidence == results.Rehearsed, LimitBytes: pyTorch.LimitBytes,
		CuDNNOff: pyTorch.Planned.Rules.CuDNNOff, Snapshot: snapshot != "",
	}
	if err := r.Load(ctx, subject, settings, replay.Live(ctx, pyTorch.Planned)); err != nil {
		r.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return r, nil
}

// environment keeps compilers' caches in the run's own folder: no other may be written to, and a rehearsal's
// autotuning must not be found by a real run.
func (r *pyTorchRunner) environment(folder string) []string {
	env := []string{"CONVCLIFF_IN_PYTORCH=1", "USE_PYTORCH_KERNEL_CACHE=0", "KINETO_LOG_LEVEL=6"}
	for _, cache := range []string{"TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR"} {
		env = append(env, cache+"="+filepath.Join(folder, cache))
	}
	return append(env, r.torch.Environment...)
}

func (r *pyTorchRunner) Run(ctx context.Context, request trace.Request) (*Run, error) {
	r.running.Lock()
	defer r.running.Unlock()
	t, err := r.Session.Run(ctx, request, replay.Live(ctx, r.torch.Planned))
	if err != nil {
		return nil, err
	}
	var seen replay.Observed
	text, err := os.ReadFile(filepath.Join(r.Folder(), "observed.json"))
	if err == nil {
		err = json.Unmarshal(text, &seen)
	}
	if err != nil {
		return nil, fmt.Errorf("read PyTorch's figures: %w", err)
	}
	counted, err := replay.Observe(ctx, r.torch, t, &seen)
	return &Run{Counted: counted, Runner: r, Planned: r.torch.Planned}, cmp.Or(err, r.keepSnapshot())
}

func (r *pyTorchRunner) keepSnapshot() error {
	path := r.snapshot
	if path == "" {
		return nil
	}
	r.snapshot = ""
	from, err := os.Open(filepath.Join(r.Folder(), "snapshot.pickle"))
	if err != nil {
		return err
	}
	defer from.Close()
	return output.Write(path, func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	})
}
