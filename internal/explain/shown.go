package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/slowpath"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// Failed is the trouble of a case that a log shows fail, where the plan does not.
const Failed Trouble = "failed"

// Shown is what the user's own log or trace shows of the case. It comes before the plan.
type Shown struct {
	// Result says in sentences what happened.
	Result string `json:"result"`
	// Differs says in a sentence how the plan disagrees, or is "". If it does, no remedy is taken from the plan.
	Differs results.Text `json:"differs"`
	// Next is what to try for a failure that the plan does not show.
	Next []Step `json:"next"`
}

// isOverruled reports whether the user's file contradicts the plan.
func (e *Explanation) isOverruled() bool { return e.Shown != nil && e.Shown.Differs != "" }

// believeFile sets the explanation by what a log or a trace shows. deviceVer is that of the target's card.
func (e *Explanation) believeFile(q *intake.Request, deviceVer int) {
	if len(e.Logged) == 0 || e.isOtherTarget(q) {
		return
	}
	failed := slices.IndexFunc(e.Logged, func(l LoggedPass) bool { return l.Failure != "" })
	switch {
	case failed >= 0:
		e.believeFailure(&e.Logged[failed])
	case e.Message != nil && e.Message.hasFailure(): // That is from a later call than those which ran.
	case slices.ContainsFunc(e.Logged, func(l LoggedPass) bool { return l.Traced != nil }):
		e.believeTrace(deviceVer)
	default:
		e.believePlans()
	}
}

// isOtherTarget reports whether the user asks what would happen somewhere else than where the file was written.
func (e *Explanation) isOtherTarget(q *intake.Request) bool {
	logged, flags := e.Logged[0], q.Flagged
	isOtherCard := logged.Device != "" && string(logged.Device) != e.Target.Device
	isOtherCuDNN := flags.CuDNN != "" && logged.CuDNN != "" && logged.CuDNN != e.Record.Env.CuDNNLoaded
	addsPyTorch := flags.Torch != "" && logged.Kind != string(logs.Profiler) && e.Record.Backend == results.BackendNative
	hasLessMemory := e.Record.Status == results.OOM && (flags.Memory > 0 || q.Held > 0) && logged.Failure == ""
	return isOtherCard || isOtherCuDNN || addsPyTorch || hasLessMemory || q.IsOtherRelease
}

func (e *Explanation) show(differs, format string, args ...any) {
	e.Shown = &Shown{Result: fmt.Sprintf(format, args...), Differs: results.Text(differs), Next: []Step{}}
}

func (e *Explanation) believeFailure(l *LoggedPass) {
	const result = "It failed, in its %s. The log shows that %s."
	if !isSound(&e.Record) {
		e.show("", result, l.Pass, words.LoggedFailure(&l.Logged))
		return
	}
	e.show("The plan cannot account for the error, since it finds an engine and enough memory.",
		result, l.Pass, words.LoggedFailure(&l.Logged))
	cause, next := whyItFailed(l, e.Record.Case)
	e.Diagnosis, e.Shown.Next = Diagnosis{Cause: cause + pastInt32(e.Record.Case), Trouble: Failed}, next
}

// whyItFailed says what a logged failure and its case's sizes point to, and what to try.
func whyItFailed(l *LoggedPass, c conv.Case) (cause string, next []Step) {
	const smallBytes = 256 * units.MiB // Any card that can hold a program has this to spare.
	tensors := units.Bytes(c.TensorBytes())
	isSmall := c.TensorBytes() < smallBytes
	lookAtCard := Step{"See what else holds the card, and which card and driver it is.", "nvidia-smi"}
	switch {
	case l.Kind != string(logs.XLA):
		return "The status names no cause. The tensors take " + tensors + ".", []Step{{
			Text: "Run with CUDA_LAUNCH_BLOCKING=1, and read the lines of cuDNN's log that start with \"e!\"."}}
	case isSmall && l.Failure == results.XLAOutOfMemory:
		return "The tensors take only " + tensors + ", so XLA's pool or the card was full already.", []Step{lookAtCard}
	case isSmall:
		return "The tensors take only " + tensors + ", so their size is not the cause. It is most likely the card or " +
				"the installation: a cuDNN that does not support the card, libraries from different releases, or a card " +
				"so full that cuDNN cannot start.",
			[]Step{{"See which cuDNNs are installed. Keep one that supports the card, and take any other out of " +
				"LD_LIBRARY_PATH.", "convcliff cudnn list"}, lookAtCard}
	}
	cause = fmt.Sprintf("%s. The input is %s and all the tensors %s. To try algorithms, XLA allocates those again, "+
		"with a workspace, beside what the program holds. By default JAX's pool is 75%% of the card.",
		phrase.Either(l.Failure == results.XLAOutOfMemory, "Memory", "Most likely memory"),
		units.Bytes(c.InputShape().Volume()*c.DType.Bytes()), tensors)
	return cause, []Step{
		{"Use a smaller batch or input, or under JAX give the pool more of the card.",
			"export XLA_PYTHON_CLIENT_MEM_FRACTION=0.95"},
		{"Or let XLA go on with its default algorithm, which may be slower.",
			"export XLA_FLAGS=--xla_gpu_strict_conv_algorithm_picker=false"},
	}
}

// believePlans is for a log that names plans and has no times.
func (e *Explanation) believePlans() {
	for _, l := range e.Logged {
		plan := e.Record.Forecast(l.Pass)
		isTaken := l.Stage == string(logs.Ran) || l.Stage == string(logs.Built)
		isOtherPlan := l.Algorithm != "" && plan.Algorithm != "" && l.Algorithm != plan.Algorithm &&
			(l.CuDNN == "" || l.CuDNN == e.Record.Env.CuDNNLoaded)
		restsOnPlan := slices.Contains([]Trouble{NoTensorCores, Workspace, LaterPlan}, e.Trouble)
		if l.Stage == string(logs.Ran) && plan.Status != results.OK || isTaken && isOtherPlan && restsOnPlan {
			e.show("The plan differs: it gives "+words.Forecast(plan)+".", "The log shows that its %s %s%s.", l.Pass,
				phrase.Either(l.Stage == string(logs.Ran), "ran", "was built"),
				phrase.Either(l.Algorithm == "", "", " with "+string(l.Algorithm)))
			e.Diagnosis = Diagnosis{Cause: "The log shows no failure, and planning cannot speak for the plan that " +
				"the program took. A profiler's trace would show its time.", Trouble: NoTrouble}
			return
		}
	}
}

func (e *Explanation) believeTrace(deviceVer int) {
	var sentences, differences []string
	var troubled *LoggedPass
	for _, l := range e.tracedPasses() {
		t, plan := l.Traced, e.Record.Forecast(l.Pass)
		sentence := fmt.Sprintf("%s took %s on %s", l.tracedName(), words.Milliseconds(t.MedianMS), words.RanOn(t))
		if t.WorkspaceBytes != nil {
			sentence += ", with a workspace of " + units.Bytes(*t.WorkspaceBytes)
		}
		sentences = append(sentences, sentence)
		// A cure for the kernel holds whatever its scratch comes to.
		isKernelsTrouble := !slices.Contains([]Trouble{NoTrouble, Workspace, Copies, LaterPlan}, e.Trouble)
		if how := plan.Differs(t); how != "" && (how != results.OtherWorkspace || !isKernelsTrouble) {
			differences = append(differences, fmt.Sprintf("its %s, for the %s (%s)", how, l.Pass, words.Forecast(plan)))
		}
		ran := results.Record{Case: e.Record.Case, Target: e.Target, Status: results.OK,
			Backend: t.Backend, Algorithm: t.Algorithm, TensorCores: t.TensorCores}
		ran.Case.Benchmark = false // Its trials are not in the time.
		isSlow := t.Backend == results.BackendNative && !strings.Contains(string(t.Algorithm), "depthwise") ||
			slowpath.Of(&ran, deviceVer).Is(slowpath.NoTensorCores)
		if isSlow && (troubled == nil || t.MedianMS > troubled.Traced.MedianMS) {
			troubled = &l
		}
	}
	var differs string
	if differences != nil {
		differs = "The plan differs from the trace in " + strings.Join(differences, ", and in ") + "."
	}
	e.show(differs, "The trace shows that it ran. Its %s.", strings.Join(sentences, ". Its "))

	// Scratch that is large beside a small layer is nothing to cure in a program that is seen to run.
	isSmall := orZero(e.Record.PeakBytes) < e.Target.CapacityBytes/10
	if differs != "" || isSmall && (e.Trouble == Workspace || e.Trouble == Copies) {
		e.Diagnosis = diagnoseTraced(troubled)
	}
}

// diagnoseTraced takes the slowest pass that ran on a slow path, or nil.
func diagnoseTraced(l *LoggedPass) Diagnosis {
	switch {
	case l == nil:
		return Diagnosis{Cause: "The trace shows no path that is known to be slow for such a layer.", Trouble: NoTrouble}
	case l.Traced.Backend == results.BackendNative:
		return Diagnosis{Cause: "PyTorch kept the " + l.tracedName() + " from cuDNN, and its own kernel works one " +
			"sample at a time. The rules of the release planned here do not say why.", Trouble: Native, Owner: PyTorch}
	}
	return Diagnosis{Cause: "cuDNN ran the " + l.tracedName() + " without tensor cores.", Trouble: NoTensorCores,
		Owner: CuDNN}
}

// tracedPasses returns those that a trace measured. Two gradients with one time count once.
func (e *Explanation) tracedPasses() (list []LoggedPass) {
	traced := each.Keep(e.Logged, func(l LoggedPass) bool { return l.Traced != nil })
	return each.Distinct(traced, func(l LoggedPass) string { return l.tracedName() })
}

func (l *LoggedPass) tracedName() string {
	return phrase.Either(l.Traced.BothGradients, "backward pass", string(l.Pass))
}

// addOverruled adds what the file shows, in place of all that rests on the plan.
func (e *Explanation) addOverruled(d *doc.Document) {
	d.Field("Result", e.Shown.Result)
	d.Field("Cause", e.Cause)
	for _, step := range e.Shown.Next {
		d.Field("Try", step.Text)
		d.Command(step.Command)
	}
	d.Field("Plan", string(e.Shown.Differs)+" Your file outweighs it, so no cure is taken from it.")
	d.Gap()
	d.Field("Case", e.Record.Case.String())
	d.Field("Target", fmt.Sprintf("%v, %s", e.Target, units.Bytes(e.Target.CapacityBytes)))
	e.addLogged(d)
}
