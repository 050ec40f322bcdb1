package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/python"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/results"
)

// A realRunner runs a subject in the user's own CUDA PyTorch.
// On a profile that is a rehearsal. tracer/convcliff_rehearsal is its other half.
type realRunner struct {
	*Tracer
	torch *engine.PyTorch
	// bare counts each request's own bytes, since the real allocator has already done the rest.
	bare *engine.Target
	// snapshot is the file that the next run's memory snapshot goes to, or "".
	snapshot string
}

// OpenInPyTorch is [Open] for a target with the torch runner. The first run writes PyTorch's
// memory snapshot to a file, unless its name is "".
func OpenInPyTorch(ctx context.Context, b *engine.Engine, t engine.Spec, subject Subject,
	snapshot string) (*Tracer, error) {
	pyTorch, err := b.OpenPyTorch(ctx, t)
	if err != nil {
		return nil, err
	}
	endlessRoom := engine.Spec{Device: devices.Default, Torch: targets.None, CuDNN: targets.None, Memory: 1 << 60}
	bare, err := b.Open(ctx, endlessRoom)
	if err != nil {
		return nil, err
	}
	s := &Tracer{subject: subject, target: pyTorch.Planned, python: pyTorch.Python.Path}
	r := &realRunner{Tracer: s, torch: pyTorch, bare: bare, snapshot: snapshot}
	s.observe, s.prelude.places = r.readFigures, map[int]place{}
	if err := r.start(ctx); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

func (r *realRunner) start(ctx context.Context) (err error) {
	r.process, err = python.Start(r.python, workerProgram(r.prepare, r.target.Engine().Options().Log))
	if err != nil {
		return fmt.Errorf("start PyTorch: %w", err)
	}
	r.process.Send(struct {
		Subject
		Folder     string `json:"folder"`
		Rehearsal  bool   `json:"rehearsal"`
		LimitBytes int64  `json:"limit_bytes"`
		CuDNNOff   bool   `json:"cudnn_off"`
		Snapshot   bool   `json:"snapshot"`
	}{r.subject, r.process.Folder, r.torch.Evidence == results.Rehearsed,
		r.torch.LimitBytes, r.target.Rules.CuDNNOff, r.snapshot != ""})
	if err = r.record(ctx, &r.prelude, "end"); err != nil {
		r.Close()
	}
	return err
}

// prepare keeps compilers' caches in the run's own folder: no other may be written to, and a rehearsal's
// autotuning must not be found by a real run.
func (r *realRunner) prepare(folder string) ([]string, error) {
	env, err := prepareFolder(folder)
	for _, cache := range []string{"TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR"} {
		env = append(env, cache+"="+filepath.Join(folder, cache))
	}
	own := []string{"CONVCLIFF_IN_PYTORCH=1", "USE_PYTORCH_KERNEL_CACHE=0", "KINETO_LOG_LEVEL=6"}
	return slices.Concat(env, own, r.torch.Environment), err
}

// readFigures makes the report of a run that has just ended.
func (r *realRunner) readFigures(ctx context.Context, request Request, t *trace) (*Report, error) {
	var seen observed
	text, err := os.ReadFile(filepath.Join(r.process.Folder, "observed.json"))
	if err == nil {
		err = json.Unmarshal(text, &seen)
	}
	if err != nil {
		return nil, fmt.Errorf("read PyTorch's figures: %w", err)
	}
	return r.reportOn(ctx, request, t, &seen), cmp.Or(ctx.Err(), r.keepSnapshot())
}

func (r *realRunner) keepSnapshot() error {
	path := r.snapshot
	if path == "" {
		return nil
	}
	r.snapshot = ""
	from, err := os.Open(filepath.Join(r.process.Folder, "snapshot.pickle"))
	if err != nil {
		return err
	}
	defer from.Close()
	return output.Write(path, func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	})
}
