package fit

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// WriteText writes the answer for a terminal. headroom is what was taken off the target's capacity.
func (a Answer) WriteText(w io.Writer, headroom int64) error {
	var b strings.Builder
	how := "runs"
	if a.KeepTensorCores {
		how = "runs with tensor cores"
	}
	switch {
	case a.Value == nil:
		fmt.Fprintf(&b, "No %s %s.\n", a.Key, how)
	case a.Fits == nil:
		fmt.Fprintf(&b, "The largest %s that %s is at most %s: cuDNN's workspace is unknown.\n", a.Key, how, *a.Value)
	case a.uncertain():
		fmt.Fprintf(&b, "The largest %s that %s is %s. That is as planned, and cannot tell for certain: %s.\n",
			a.Key, how, *a.Value, input.Printable(strings.Join(a.Unchecked, "; ")))
	default:
		fmt.Fprintf(&b, "The largest %s that %s is %s.\n", a.Key, how, *a.Value)
	}
	a.writeLimit(&b, a.Limit)
	if len(a.Unchecked) > 0 && a.Fits != nil && !a.uncertain() {
		fmt.Fprintf(&b, "  Not checked: %s.\n", input.Printable(strings.Join(a.Unchecked, "; ")))
	}
	switch p := a.Preferred; {
	case p == nil || a.Value == nil:
	case p.Value == nil:
		fmt.Fprintf(&b, "\nNo %s gets cuDNN's preferred plan.\n", a.Key)
		a.writeLimit(&b, *p)
	case *p.Value == *a.Value:
		b.WriteString("\nThe answer is the same for cuDNN's preferred plan.\n")
	default:
		fmt.Fprintf(&b, "\nThe largest that gets cuDNN's preferred plan is %s.\n", *p.Value)
		a.writeLimit(&b, *p)
	}
	room := units.Bytes(a.Target.CapacityBytes)
	if headroom > 0 {
		room += " after a headroom of " + units.Bytes(headroom)
	}
	shown := a.Record
	if shown == nil {
		shown = a.FailureRecord
	}
	if shown != nil {
		fmt.Fprintf(&b, "\nCase:   %v", shown.Case)
	}
	fmt.Fprintf(&b, "\nTarget: %s, %s; values tried: %d\n", input.Printable(a.Target.String()), room, a.Tried)
	_, err := io.WriteString(w, b.String())
	return err
}

func (a Answer) writeLimit(b *strings.Builder, l Limit) {
	if l.Record != nil {
		fmt.Fprintf(b, "  %s: peak %s, %s (%s)\n", *l.Value, Peak(l.Record), Algorithm(l.Record), l.Record.Evidence)
	}
	if r := l.FailureRecord; r != nil {
		fmt.Fprintf(b, "  %s: %s (%s)\n", *l.FirstFailure, failure(r), r.Evidence)
		if r.Rule != nil && (r.Status == results.OK || r.Backend == results.BackendNative) {
			fmt.Fprintf(b, "  %s\n", r.Rule.Text)
		}
	}
	if len(l.FitsBeyond) > 0 {
		fmt.Fprintf(b, "  Past that, of the values tried, these do too: %s.\n", List(l.FitsBeyond))
	}
}

func failure(r *results.Record) string {
	switch r.Status {
	case results.OK:
		return fmt.Sprintf("runs, but with %s; peak %s", Algorithm(r), Peak(r))
	case results.OOM:
		return "out of memory: " + r.Reason
	}
	return fmt.Sprintf("%s: %s", r.Status, input.Printable(r.Reason))
}

// List spells values, and leaves out the middle of a long list.
func List(values []results.Value) string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = string(v)
	}
	if n := len(words); n > 10 {
		words = slices.Concat(words[:6], []string{"…"}, words[n-2:])
	}
	return strings.Join(words, ", ")
}

// Peak spells a record's peak: "11.99 GiB", "at least 6.12 GiB" or "unknown".
func Peak(r *results.Record) string {
	switch {
	case r.PeakBytes == nil:
		return "unknown"
	case r.PeakIs == results.PeakAtLeast:
		return "at least " + units.Bytes(*r.PeakBytes)
	}
	return units.Bytes(*r.PeakBytes)
}

// Algorithm names a record's algorithm in a few words: "cuDNN eng47 on tensor cores".
func Algorithm(r *results.Record) string {
	switch {
	case r.Backend == results.BackendNative:
		return "PyTorch's own " + input.Printable(string(r.Algorithm))
	case r.Algorithm == "":
		return "an unknown cuDNN plan"
	}
	name := "cuDNN " + input.Printable(r.Engine())
	if r.Get("rule") == torch.RuleWorkspaceMemory {
		name += " (not its first choice)"
	}
	switch r.Get("tensor_cores") {
	case "true":
		return name + " on tensor cores"
	case "false":
		if slices.ContainsFunc(r.Steps, func(s results.Step) bool { return s.TensorCores != nil && *s.TensorCores }) {
			return name + ", a pass without tensor cores"
		}
		return name + " without tensor cores"
	}
	return name
}

// uncertain reports whether the answer itself may differ on the real target. A cuDNN that stood in
// does not decide it where PyTorch's own kernel fails next, since PyTorch takes any plan that fits.
func (a Answer) uncertain() bool {
	decidedByRules := a.FailureRecord != nil && len(a.FailureRecord.Doubts()) == 0 &&
		a.Record != nil && !slices.Contains(a.Record.WarningCodes, warning.CardUnsupported)
	return len(a.Unchecked) > 0 && !decidedByRules
}
