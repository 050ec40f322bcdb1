package repro

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Destination says where the report belongs, and gives that tracker's address, or "".
func (r *Report) Destination() (text, address string) {
	if shown := r.contradiction(); shown != nil {
		return "Nowhere yet: the plan does not show what your program did. " + shown.Result + " " + string(shown.Differs), ""
	}
	if o := r.objection(); o != nil {
		return "Nowhere: do not file this. " + o.text, o.address()
	}
	if doubts := r.doubtsOfLog(); r.Owner == "" && doubts != "" {
		return "Nowhere yet: planning finds no fault of PyTorch's or cuDNN's, but may not show what the program does: " +
			doubts + ".", ""
	}
	if t := r.explanation.Trouble; r.good == nil && (t == explain.Workspace || t == explain.Copies) &&
		r.bad.record.Status == results.OK {
		return "With " + words.Owner(r.Owner) +
			", if anywhere. The case runs and no cliff is near it, so the extra memory may be by design.", ""
	}
	switch r.Owner {
	case explain.PyTorch:
		return "PyTorch's issue tracker. The fault is in PyTorch's own choices, not in cuDNN.",
			"https://github.com/pytorch/pytorch/issues"
	case explain.CuDNN:
		return "NVIDIA's cuDNN team. The plan and its workspace are cuDNN's choice, which repro.c shows with no framework.",
			"https://developer.nvidia.com/bugs"
	}
	if r.explanation.Trouble.IsByDesign() {
		return "Nowhere yet: planning finds no fault in this case. If it misbehaves on a GPU, " +
			"add what repro.py prints there.", ""
	}
	return "Nowhere: the case asks for more than it is given, and neither PyTorch nor cuDNN is at fault.", ""
}

// firstBad says in which release a regression began, and why any that may have been the one was not tried.
func (r *Report) firstBad() string {
	text := []string{words.FirstBad(r.axis, r.history) + "."}
	if r.history.Bad.Pinned {
		text = append(text, "The last good one is "+r.history.Bad.From+".")
	}
	for _, release := range r.history.Bad.Untried {
		if why, skipped := r.request.bisection.skipped[release]; skipped {
			firstLine, _, _ := strings.Cut(why, "\n")
			text = append(text, fmt.Sprintf("%s was skipped: %s.", release, strings.TrimSuffix(anonymous(firstLine), ":")))
		}
	}
	return strings.Join(text, " ")
}

// title names the fault in a line.
func (r *Report) title() string {
	bad := &r.bad.record
	layer := fmt.Sprintf("%s %s", bad.Case.DType, bad.Case.Layer())
	var what string
	workspace, inPass := bad.WorkspaceBytes, ""
	if passes := r.changedPasses(); len(passes) > 0 {
		workspace, inPass = passes[0].New.WorkspaceBytes, " for its "+words.PassName(passes[0].Pass)
	}
	switch d := r.diagnosis(); {
	case r.contradiction() != nil:
		what = phrase.Either(r.explanation.Trouble == explain.Failed, "fails in the log", "does not run as planned")
	case d.Trouble == explain.Native:
		what = fmt.Sprintf("falls back to %s, with a column buffer of %s", bad.Algorithm, units.Bytes(*bad.WorkspaceBytes))
	case d.Trouble == explain.Refused:
		failures := map[results.Status]string{results.Crashed: "crashes cuDNN", results.Timeout: "hangs cuDNN"}
		what = cmp.Or(failures[bad.Status], "is not supported")
	case bad.Status == results.OOM:
		what = "runs out of memory"
	case r.knownFault() != nil:
		what = "may " + r.knownFault().Symptom
	case r.good == nil && d.Trouble == explain.NoTensorCores, r.worsens(results.MetricTensorCores):
		what = "gets no tensor cores" + inPass
	case d.Trouble == explain.LaterPlan && (r.Owner != explain.CuDNN || bad.RuleID() != torch.RuleErratum):
		what = "cannot take cuDNN's first plan"
	case r.request.isOfTime:
		what = fmt.Sprintf("takes %.4g ms against %.4g ms", bad.Time.MedianMS, r.good.record.Time.MedianMS)
	case (len(r.passes) > 0 || r.good == nil && d.Trouble != explain.Copies) && workspace != nil && r.Owner != "":
		what = "needs a workspace of " + units.Bytes(*workspace) + inPass
	default:
		what = "peaks at " + words.Peak(bad)
	}
	return fmt.Sprintf("%s on %v %s (%s)", layer, bad.Case.InputShape(), what, r.culprit())
}

func (r *Report) culprit() string {
	bad := &r.bad.record
	if loaded := bad.Env.CuDNNLoaded; r.Owner == explain.CuDNN && loaded != "" {
		return fmt.Sprintf("cuDNN %s, %s", loaded, bad.Target.Device)
	}
	return bad.Target.String()
}

// step names the step from the good case to the bad: "When in_channels goes from 62 to 63".
func (r *Report) step() string {
	keys := []string{r.axis}
	if r.axis == "" {
		keys = results.Keys(results.TargetKey)
	}
	var parts []string
	for _, key := range keys {
		if a, b := r.good.record.Get(key), r.bad.record.Get(key); a != b {
			name := cmp.Or(results.Product(key), key)
			parts = append(parts, fmt.Sprintf("%s goes from %s to %s", name, a, b))
		}
	}
	if parts == nil {
		return "From the old run to the new"
	}
	return "When " + strings.Join(parts, " and ")
}

// expected says what a user would expect in place of the bad case's figures.
func (r *Report) expected() string {
	switch {
	case r.Owner == "":
		return ""
	case r.explanation.Trouble == explain.Refused:
		return "A plan, or an error that the caller can handle."
	case r.good != nil && r.good.record.Status == results.OK:
		good := &r.good.record
		text := fmt.Sprintf("Figures in line with the good case: a peak near %s, with %s",
			words.Peak(good), r.algorithm(good))
		if r.worsens(results.MetricTensorCores) && !r.worsens(results.MetricPeak) {
			text = "A plan that uses tensor cores, as the good case has with " + r.algorithm(good)
		}
		if good.Time != nil {
			text += fmt.Sprintf(", in about %.4g ms", good.Time.MedianMS)
		}
		return text + "."
	case r.explanation.Trouble == explain.NoTensorCores:
		return "A plan that uses tensor cores."
	}
	return fmt.Sprintf("A peak nearer to the %s that the tensors take.", units.Bytes(r.bad.record.Case.TensorBytes()))
}

// Summary returns the report's opening lines, for a terminal.
func (r *Report) Summary() *doc.Document {
	d := new(doc.Document)
	destination, address := r.Destination()
	d.List(r.title(), strings.TrimSpace("Where it belongs: "+destination+" "+address))
	if r.contradiction() != nil { // The rest is the plan's.
		return d
	}
	if r.good != nil {
		d.List(r.effects())
	}
	if r.history != nil {
		d.Line("First bad: %s", r.firstBad())
		if r.history.Mended != nil {
			d.Line("First mended: %s.", words.FirstMended(r.axis, r.history))
		}
	}
	if newest := r.Newest(); newest != "" {
		d.Line("Newest releases: %s", newest)
	}
	if r.request.couldBisect && len(r.history.Bad.Untried) > 0 {
		d.Line("With --install, convcliff fetches a few of the releases between, to find the first bad one.")
	}
	return d
}
