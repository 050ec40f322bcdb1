package model

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/engine/rehearse"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
)

// alsoUnseenInRehearsal holds the beginnings of the names of what a rehearsal does no better than a trace.
var alsoUnseenInRehearsal = []string{"torch.distributed", "DataParallel", "cuda:", "cudnn_", "_cudnn_", "recurrent"}

// couldChangeVerdict reports whether counting something exactly could turn a fit into a failure, or the reverse.
// A kernel's scratch is about as large as its operands, and only ever adds to the peak.
func (r *Run) couldChangeVerdict(u report.Unseen) bool {
	return u.Reason != report.UnseenScratch || r.OOM == nil && r.SpareBytes() < r.PeakBytes
}

func isSeenInRehearsal(u report.Unseen) bool {
	return !u.NeedsValues() && !slices.ContainsFunc(alsoUnseenInRehearsal,
		func(start string) bool { return strings.HasPrefix(u.Name, start) })
}

// RehearsalWouldHelp reports whether a trace met something that a rehearsal gets right and that could change
// the verdict, and its Python can rehearse the same target.
func (r *Run) RehearsalWouldHelp() bool {
	tracer, t := r.tracer, r.Planned
	matters := func(u report.Unseen) bool { return isSeenInRehearsal(u) && r.couldChangeVerdict(u) }
	if tracer == nil || targets.IsCUDA(t.Spec.Device) || t.Spec.WorkspaceLimit != "" ||
		!slices.ContainsFunc(r.Unseen, matters) || rehearse.Check(tracer.python, t.Profile) != nil {
		return false
	}
	py := tracer.python
	own, _ := cudnnlib.OfPython(py)
	hasOwnCuDNN := t.Spec.CuDNN == "" || t.Rules.CuDNNOff || version.HasPrefix(own.Version, t.Spec.CuDNN)
	installed, err := torch.Lookup(py.Torch)
	return err == nil && installed.Version == t.Torch && hasOwnCuDNN
}
