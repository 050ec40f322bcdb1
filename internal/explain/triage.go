package explain

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A Triage is what an error shows with no layer. Its JSON has an explanation's keys where it can.
type Triage struct {
	Message *Message `json:"message"`
	// Cause is the text of the first finding.
	Cause string `json:"cause"`
	Next  []Step `json:"next"`
	// These are empty, since there is no layer.
	Record   *results.Record `json:"record"`
	Match    *Allocation     `json:"match"`
	Remedies []Remedy        `json:"remedies"`

	Warnings []string `json:"warnings"`

	reading reading
	stated  Stated
}

// A Step is something to do next.
type Step struct {
	Text string `json:"text"`
	// Command is a shell line, or "". Words in capitals stand for what only the user knows.
	Command string `json:"command,omitempty"`
}

// TriageOf reads a log that has an error. given is the target as flags give it, and
// logName is what a command should give --oom for this log. It plans nothing.
func TriageOf(log *paste.Log, given engine.Spec, logName string) (*Triage, error) {
	if given.Device != "" && !targets.IsCUDA(given.Device) {
		if _, err := devices.Load(given.Device); err != nil {
			return nil, &targets.Error{Key: "device", Err: err}
		}
	}
	t := &Triage{Remedies: []Remedy{}, Warnings: []string{}, stated: StatedIn(log)}
	spec, warnings := t.stated.under(given)
	t.reading = reading{log: log, spec: spec}
	if len(log.OOMs) > 0 {
		t.reading.oom = log.OOMs[0]
	}
	t.Message = newMessage(t.reading)
	t.Warnings = append(t.Warnings, slices.Concat(warnings, t.Message.warnings)...)
	t.Cause = t.Message.Details[0].Text
	sentences := []string{t.reading.facts()}
	for _, f := range t.Message.Details {
		sentences = append(sentences, f.Text)
	}
	t.Message.Text = strings.TrimSpace(strings.Join(sentences, " "))
	t.Next = t.steps(given, logName)
	return t, nil
}

// facts spells the message's figures and the failing call, or returns "".
func (r reading) facts() string {
	o := r.oom
	var parts []string
	add := func(isKnown bool, format string, value any) {
		if isKnown {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add(o.Requested.Known(), "%s requested", o.Requested)
	add(o.Allocated.Known(), "%s allocated", o.Allocated)
	add(o.Cached > 0, "%s cached", units.Bytes(o.Cached))
	add(o.Others > 0, "%s in other processes", units.Bytes(o.Others))
	add(o.Free.Known(), "%s free", o.Free)
	add(o.Allowed.Known(), "%s allowed", o.Allowed)
	add(o.Capacity.Known(), "%s on the card", o.Capacity)
	var sentences []string
	if parts != nil {
		sentences = append(sentences, strings.Join(parts, ", ")+".")
	}
	if name := r.call().Name; name != "" {
		sentences = append(sentences, "The traceback ends in "+name+".")
	}
	return strings.Join(sentences, " ")
}

// Where a finding with one of these codes comes first, planning a layer or a model would not help.
var beyondPlanning = []paste.Code{
	paste.NotCUDA, paste.NotPyTorch, paste.HostMemory, paste.CorruptSize, paste.Mismatch, paste.Installation,
	paste.Harmless, CardDropped, OtherProcess,
}

// steps returns the findings' advice, and then the commands that would tell more.
func (t *Triage) steps(given engine.Spec, logName string) []Step {
	list := []Step{}
	for _, f := range t.Message.Details {
		if f.Advice != "" {
			list = append(list, Step{f.Advice, f.Command})
		}
	}
	if slices.Contains(beyondPlanning, t.Message.Findings[0]) {
		return list
	}
	isOtherKernel := len(t.reading.log.Symptoms) > 0 && t.reading.log.Symptoms[0].Kernel == paste.OtherKernel
	if t.reading.call().Kind != paste.OtherCall && !isOtherKernel {
		args := []string{"convcliff", "explain", "LAYER", "--input", "SHAPE", "--dtype", "TYPE", "--oom", logName}
		list = append(list, Step{
			"Check a convolution against the error. LAYER is one as PyTorch prints it, or a file with all of print(model).",
			cmdline.Join(append(args, targetArgs(given)...)...)})
	}
	args := append([]string{"convcliff", "model"}, targetArgs(t.reading.spec)...)
	if capacity := t.stated.CapacityBytes; t.reading.spec.Device == "" && given.Memory == 0 && capacity >= units.MiB {
		args = append(args, "--memory", strings.ReplaceAll(units.Bytes(capacity), " ", ""))
	}
	if t.reading.oom.Requested.Known() {
		args = append(args, "--oom", logName)
	}
	return append(list, Step{"Follow the whole program, with no GPU.", cmdline.Join(append(args, "--", "SCRIPT.py")...)})
}

func targetArgs(spec engine.Spec) []string {
	pairs := [][2]string{{"device", spec.Device}, {"torch", spec.Torch}, {"cudnn", spec.CuDNN},
		{"allocator", spec.Allocator}}
	if spec.Memory > 0 {
		pairs = append(pairs, [2]string{"memory", units.Exact(spec.Memory)})
	}
	return cmdline.Args(slices.DeleteFunc(pairs, func(pair [2]string) bool { return pair[1] == "" }))
}

// WriteText writes the triage for a terminal.
func (t *Triage) WriteText(w io.Writer) error {
	d := doc.New(w, doc.Terminal)
	for i, f := range t.Message.Details {
		d.Field(phrase.Either(i == 0, "Cause", "Also"), f.sentence())
	}
	d.Gap()
	if facts := t.reading.facts(); facts != "" {
		d.Field("Error", facts)
	}
	if taken := t.stated.takenInto(t.reading.spec); taken != "" {
		d.Field("Target", "The text names "+taken+".")
	}
	if len(t.Next) > 0 {
		d.Heading(3, "Next")
	}
	for i, step := range t.Next {
		if step.Command == "" {
			d.Numbered(i+1, step.Text)
		} else {
			d.Numbered(i+1, step.Text, step.Command)
		}
	}
	return d.Flush()
}

// sentence is the finding's text with how sure it is.
func (f Finding) sentence() string {
	if f.Code == Unexplained {
		return "Cannot tell. " + f.Text
	}
	return fmt.Sprintf("(%s) %s", f.Certainty, f.Text)
}
