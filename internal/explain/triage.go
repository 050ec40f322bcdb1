package explain

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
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

	Warnings warning.Set `json:"warnings"`
}

// A Step is something to do next.
type Step struct {
	Text string `json:"text"`
	// Command is a shell line, or "". Words in capitals stand for what only the user knows.
	Command string `json:"command,omitempty"`
}

// TriageOf answers a request that has an error and no case. It plans nothing.
func TriageOf(q intake.Request) *Triage {
	t := &Triage{Message: newMessage(q), Remedies: []Remedy{}}
	t.Warnings.Add(slices.Concat(t.Message.warnings, q.Notes.Texts())...)
	t.Cause = t.Message.Details[0].Text
	sentences := []string{t.Message.reading.Facts()}
	for _, f := range t.Message.Details {
		sentences = append(sentences, f.Text)
	}
	t.Message.Text = strings.TrimSpace(strings.Join(sentences, " "))
	t.Next = t.steps(q)
	return t
}

// Where a finding with one of these codes comes first, planning a layer or a model would not help.
var beyondPlanning = []errlog.Code{
	errlog.NotCUDA, errlog.NotPyTorch, errlog.HostMemory, errlog.CorruptSize, errlog.Mismatch, errlog.Installation,
	errlog.Harmless, errlog.CardDropped, errlog.OtherProcess,
}

// steps returns the findings' advice, and then the commands that would tell more.
func (t *Triage) steps(q intake.Request) []Step {
	list := []Step{}
	for _, f := range t.Message.Details {
		if f.Advice != "" {
			list = append(list, Step{f.Advice, f.Command})
		}
	}
	if slices.Contains(beyondPlanning, t.Message.Findings[0]) || q.Log.Runtime() != "" {
		return list
	}
	isOtherKernel := len(q.Log.Symptoms) > 0 && q.Log.Symptoms[0].Kernel == errlog.OtherKernel
	if t.Message.reading.Call().Kind != errlog.OtherCall && !isOtherKernel {
		args := []string{"convcliff", "explain", "LAYER", "--input", "SHAPE", "--dtype", "TYPE", "--oom", q.LogName}
		list = append(list, Step{
			"Check a convolution against the error. LAYER is one as PyTorch prints it, or a file with all of print(model).",
			cmdline.Join(append(args, cmdline.Args(q.Flagged.Settings())...)...)})
	}
	args := append([]string{"convcliff", "model"}, cmdline.Args(q.Target.Settings())...)
	if capacity := q.Stated.CapacityBytes; q.Target.Device == "" && q.Flagged.Memory == 0 && capacity >= units.MiB {
		args = append(args, "--memory", strings.ReplaceAll(units.Bytes(capacity), " ", ""))
	}
	if q.OOM.Requested.Known() {
		args = append(args, "--oom", q.LogName)
	}
	return append(list, Step{"Follow the whole program, with no GPU.", cmdline.Join(append(args, "--", "SCRIPT.py")...)})
}

// Document returns the triage in words.
func (t *Triage) Document() *doc.Document {
	d := new(doc.Document)
	for i, f := range t.Message.Details {
		d.Field(phrase.Either(i == 0, "Cause", "Also"), f.String())
	}
	d.Gap()
	d.Field("Error", t.Message.reading.Facts())
	if taken := t.Message.request.TakenFromText(); taken != "" {
		d.Field("Target", "The text names "+taken+".")
	}
	if len(t.Next) > 0 {
		d.Heading(3, "Next")
	}
	for i, step := range t.Next {
		d.Numbered(i+1, step.Text)
		d.Command(step.Command)
	}
	return d
}
