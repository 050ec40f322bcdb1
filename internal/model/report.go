package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A Report is what a run would do on the target. Sizes are in bytes. It is the JSON of `model`.
type Report struct {
	Subject  string           `json:"subject"`
	Run      string           `json:"run"` // how it was run, in words
	Steps    int              `json:"steps"`
	Target   results.Target   `json:"target"`
	Env      results.Env      `json:"env"`
	Evidence results.Evidence `json:"evidence"`

	// Fits is nil if it depends on a workspace that is unknown.
	Fits *bool `json:"fits"`
	// PeakBytes is torch.cuda.max_memory_allocated(). With OOM set, it is the least that the run would need.
	PeakBytes      int64        `json:"peak_bytes"`
	PeakIs         results.Text `json:"peak_is"`
	ReservedBytes  int64        `json:"reserved_bytes"`
	TrialPeakBytes int64        `json:"trial_peak_bytes,omitempty"` // with cudnn.benchmark's trials
	PeakAt         *Moment      `json:"peak_at"`                    // nil if nothing was allocated
	OOM            *OOM         `json:"oom"`
	// Caught lists the out-of-memory errors that the code catches, and goes on from.
	Caught   []OOM    `json:"caught"`
	Refused  *Refusal `json:"refused"`
	Coverage Coverage `json:"coverage"`
	// Cause says what is wrong with the run, if anything is known to be.
	Cause results.Text `json:"cause"`
	// Cure is the best of Remedies, or nil if the run needs none, or none may cure it.
	Cure *Remedy `json:"cure"`
	// Close is set for a fit with little to spare.
	Close bool `json:"close"`

	AtPeak Breakdown `json:"at_peak"`
	// HeldForBackward is what forward leaves alive for backward, where that is most.
	HeldForBackward Breakdown `json:"held_for_backward"`

	Layers   []*Layer `json:"layers"`
	Growth   []Growth `json:"growth"`
	Unseen   []Unseen `json:"unseen"`
	Remedies []Remedy `json:"remedies"`
	Warnings []string `json:"warnings"`
	// Unchecked says why the verdict may not be the target's own.
	Unchecked []string `json:"unchecked"`
	// Error is PyTorch's own message, where it really ran out of memory.
	Error string `json:"error,omitempty"`
	// Rehearse is the command that rehearses a run in which the trace met something that a rehearsal gets right.
	Rehearse string `json:"rehearse,omitempty"`

	Timeline Timeline `json:"-"`
	// UsableBytes is the capacity less the CUDA context.
	UsableBytes int64 `json:"-"`

	request Request
	trace   *trace
	asked   [][2]string // the keys of the target that were given
	blocks  []string    // the called modules that have modules inside
	batch   int64       // the largest of a script's DataLoaders
	trains  bool
	// expandable is set where the allocator has expandable segments.
	expandable bool
	// searched is set once remedies have been looked for.
	searched bool
	spec     engine.Spec
	rules    torch.Env // the target's, with the allocator's settings that were in force
}

// A Moment is one allocation of a run.
type Moment struct {
	Operator   string `json:"operator"`
	Allocation string `json:"allocation"` // which of the operator's buffers, such as "output" or "workspace"
	Module     string `json:"module"`
	Class      string `json:"class"`
	Where      string `json:"where"`
	// CalledFrom is the user's own line, where Where is in an installed package.
	CalledFrom string `json:"called_from,omitempty"`
	Phase      string `json:"phase"`
	Step       int    `json:"step"` // from 1
}

// An OOM is the first request that does not fit, with the figures of PyTorch's message.
type OOM struct {
	RequestedBytes int64 `json:"requested_bytes"`
	AllocatedBytes int64 `json:"allocated_bytes"`
	Moment
}

func (s *Tracer) report(request Request, t *trace, r *replayer) *Report {
	t.events = withTargetFirst(t.events)
	r.catchUp(t.events)
	r.markHeld(t.events)
	loops := findLoops(t.events)
	steps := stepStarts(t.events, loops)
	report := &Report{
		Subject: s.subject.String(), Steps: len(steps) + 1, Target: s.target.Target, Env: s.target.Env,
		PeakBytes: r.ledger.Peak(), PeakIs: results.PeakComputed, ReservedBytes: r.ledger.PeakReserved(),
		TrialPeakBytes: r.ledger.TrialPeak(),
		Growth:         r.growth(t, loops, s.subject.Model != nil),
		Unseen:         r.unseenConvolutions(t, unseenIn(t)), Remedies: []Remedy{},
		Timeline: r.timeline(t.events, steps), UsableBytes: r.ledger.Usable(),
		Caught: t.caught(steps), Refused: r.firstRefusal(t), Coverage: t.coverage,
		request: request, trace: t, asked: givenSettings(s.target.Spec),
		trains: slices.ContainsFunc(t.events, func(e event) bool { return e.Phase == backward }),
	}
	report.spec, report.rules, report.expandable = s.target.Spec, s.target.Rules, r.ledger.Expandable()
	report.Target.Allocator, report.rules.Allocator = r.allocator, r.allocator
	report.Layers, report.Timeline.Owners = r.layers(t)
	report.Run = describeRun(s.subject, request, report.Steps, t.stopped)
	for _, e := range t.ofType("block") {
		report.blocks = append(report.blocks, e.Name)
	}
	for _, e := range t.ofType("loader") {
		report.batch = max(report.batch, e.Batch)
	}
	for _, b := range r.buffers {
		if b.held {
			report.HeldForBackward[b.kind.index()] += b.bytes
		}
	}
	if len(r.buffers) > 0 {
		report.PeakAt = new(r.moment(t, steps, report.Timeline.Peak))
		report.AtPeak = report.Timeline.Points[report.Timeline.Peak]
		report.AtPeak[Rounding.index()] = report.PeakBytes - report.AtPeak.Total()
	}
	r.judge(report, t, steps)
	report.Close = report.isClose()
	report.Warnings = r.warnings(t, report.Layers)
	return report
}

// judge says whether the run fits, and how that is known.
func (r *replayer) judge(report *Report, t *trace, steps []int) {
	whole := r.program.Record(conv.Case{})
	report.Evidence, report.Env = whole.Evidence, whole.Env
	var doubts phrase.Tally
	doubts.AddAll(t.gaps())
	doubts.AddAll(whole.Doubts())
	for _, w := range r.ledger.IgnoredSettings() {
		if warning.ReachOf(w.Code) == warning.Everything {
			doubts.Add(w.Text)
		}
	}
	for _, l := range report.Layers {
		if l.Convolution == nil {
			continue
		}
		if l.record.Evidence == results.Planned {
			report.Evidence, report.Env = l.record.Evidence, l.record.Env
		}
		doubts.AddAll(l.record.Doubts())
	}
	report.Unchecked = append([]string{}, doubts.Texts...)
	if r.ledger.AtLeast() || len(report.unsupported()) > 0 {
		report.PeakIs = results.PeakAtLeast
	} else {
		report.Fits = new(true)
	}
	if f := r.ledger.Failure(); f != nil {
		report.OOM = &OOM{RequestedBytes: f.Requested, AllocatedBytes: f.Allocated,
			Moment: r.moment(t, steps, report.Timeline.Failure)}
	}
	if report.OOM != nil || report.Refused != nil || len(report.unsupported()) > 0 {
		report.Fits = new(false)
	}
}

// unsupported lists the convolutions that PyTorch or cuDNN would refuse.
func (r *Report) unsupported() (layers []*Layer) {
	for _, l := range r.Layers {
		if l.Convolution != nil && l.Unsupported != "" {
			layers = append(layers, l)
		}
	}
	return layers
}

func (r *replayer) moment(t *trace, steps []int, index int) Moment {
	return t.moment(steps, r.buffers[index].born, r.ledger.Allocation(torch.ID(index+1)).Name)
}

func (t *trace) moment(steps []int, born int, allocation string) Moment {
	e := &t.events[born]
	p := t.places[e.Site]
	m := Moment{
		Operator: e.Name, Allocation: allocation,
		Module: p.Module, Class: p.Class, Where: p.Line, Phase: e.Phase, Step: stepAt(steps, born),
	}
	if e.Conv == nil {
		m.Allocation = strings.TrimSuffix(m.Allocation, " for the bias")
	}
	if p.Caller != p.Line {
		m.CalledFrom = p.Caller
	}
	return m
}

func (r *replayer) warnings(t *trace, layers []*Layer) []string {
	var warnings phrase.Tally
	add := warnings.Add
	texts, _ := r.target.Warnings.Split()
	warnings.AddAll(texts)
	texts, _ = r.ledger.IgnoredSettings().Split()
	warnings.AddAll(texts)
	for _, l := range layers {
		if l.Convolution == nil {
			continue
		}
		warnings.AddAll(l.record.Warnings)
		if l.record.Status == results.Crashed || l.record.Status == results.Timeout {
			add(fmt.Sprintf("the workspace of %s is unknown: %s", l.Case.Layer(), l.record.Reason))
		}
	}
	for _, e := range t.ofType("warning") {
		add(e.Text)
	}
	for _, e := range t.ofType("early") {
		add("the periodic test at " + e.Name + " was made true before its time, to trace what it guards")
	}
	if len(r.buffers) == 0 {
		add("nothing was put on the GPU; a script must move its model there, with .cuda() or .to(device)")
	}
	var files []string
	for _, e := range t.ofType("file") {
		if len(files) < 4 && !slices.Contains(files, e.Name) {
			files = append(files, e.Name)
		}
	}
	if len(files) > 3 {
		files[3] = "others"
	}
	if len(files) > 0 {
		add("what the traced code did to files was not kept: " + strings.Join(files, ", "))
	}
	if len(t.ofType("unconfined")) > 0 {
		add("this system has no Landlock, so files that compiled libraries or other programs wrote were really written")
	}
	return append([]string{}, warnings.Texts...)
}

// describeRun spells a request: "2x1x64x64, training with adam, autocast to fp16, 2 steps".
func describeRun(subject Subject, r Request, steps int, stopped string) string {
	var parts []string
	add := func(on bool, text string) {
		if on {
			parts = append(parts, text)
		}
	}
	for _, t := range r.Inputs {
		parts = append(parts, t.String())
	}
	c := r.Changes
	add(r.Train, "training with "+r.Optimizer)
	add(!r.Train && subject.Model != nil, "inference")
	add(r.DType != "", string(r.DType))
	add(c.AMP != "", "autocast to "+string(c.AMP))
	add(c.ChannelsLast, "channels_last")
	add(c.Benchmark, "cudnn.benchmark")
	add(c.ZeroPadding, "zero padding")
	add(c.Batch > 0, fmt.Sprintf("batches of %d", c.Batch))
	add(len(c.Checkpoint) > 0, "checkpointing "+someOf(c.Checkpoint))
	add(len(c.Enable) > 0, "enabling "+someOf(c.Enable))
	add(steps > 1 || stopped != "", cmp.Or(stopped, fmt.Sprintf("%d steps", steps)))
	return cmp.Or(strings.Join(parts, ", "), "run to its end")
}

// someOf lists names, or the first of many.
func someOf(names []string) string {
	if len(names) > 6 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:4], ", "), len(names)-4)
	}
	return strings.Join(names, ", ")
}
