package explain

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A Message is what a pasted error comes to.
type Message struct {
	// Requested is as printed, such as "110.16 GiB", or "" if the error names no size.
	Requested results.Text `json:"requested"`
	// Torch and Device are what the text says, and Call is the operator in which its traceback ends. Any may be "".
	Torch  results.Text `json:"torch"`
	Device results.Text `json:"device"`
	Call   results.Text `json:"call"`
	// Findings has the code of each of Details, which are what the text shows, the most telling first.
	Findings []errlog.Code    `json:"findings"`
	Details  []errlog.Finding `json:"details"`
	// Releases lists each PyTorch under which an allocation prints as the request.
	Releases []string `json:"releases"`
	// HeldBytes is what the message shows on the GPU besides this layer's buffers.
	HeldBytes int64 `json:"held_bytes"`
	// Text says in sentences what matches, or that nothing does.
	Text string `json:"text"`

	request   intake.Request
	reading   errlog.Reading
	sentences []string
	warnings  []string
}

func newMessage(q intake.Request) *Message {
	r := errlog.Reading{Log: q.Log, OOM: q.OOM, Device: q.Target.Device, Torch: q.Target.Torch, CuDNN: q.Target.CuDNN}
	if q.ReleaseIsAssumed {
		r.Torch = ""
	}
	m := &Message{
		Requested: results.Text(q.OOM.Requested.String()), Call: results.Text(r.Call().Name),
		Torch: results.Text(q.Log.System.Torch), Device: results.Text(intake.StatedIn(q.Log).Card()),
		Releases: q.Releases.AskingFor(q.OOM, q.Case), request: q, reading: r,
	}
	m.setFindings(r.Findings())
	if count := len(q.Log.OOMs); count > 1 {
		m.warnings = append(m.warnings,
			fmt.Sprintf("the text has %d different requests; that of %s is explained", count, m.Requested))
	}
	return m
}

func (m *Message) setFindings(list []errlog.Finding) {
	m.Details, m.Findings = list, each.Map(list, func(f errlog.Finding) errlog.Code { return f.Code })
}

func (m *Message) say(format string, args ...any) {
	m.sentences = append(m.sentences, fmt.Sprintf(format, args...))
}

// noteMatch replaces the guesses at what the request is, now that an allocation matches it.
func (m *Message) noteMatch(isColumnBuffer bool) {
	list := slices.DeleteFunc(m.Details, func(f errlog.Finding) bool {
		return f.Code == errlog.ColumnBuffer || f.Code == errlog.Unexplained
	})
	if isColumnBuffer {
		list = slices.Insert(list, 0, errlog.Finding{Code: errlog.ColumnBuffer, Certainty: errlog.Certain,
			Text: "The request equals the layer's column buffer."})
	}
	m.setFindings(list)
}

// finish puts the message's text together.
func (m *Message) finish() {
	for _, f := range m.Details {
		if f.IsSymptom || f.Code == errlog.NotConvolution {
			m.say("%s", f.Text)
		}
	}
	if taken := m.request.TakenFromText(); taken != "" {
		m.say("The text names %s.", taken)
	}
	m.Text = strings.TrimSpace(m.request.Inferred + " " + strings.Join(m.sentences, " "))
}

// addTo adds the message to a report, with the findings that its text and the layer's own cause do not give.
func (m *Message) addTo(d *doc.Document, hasMatch bool) {
	d.Field("Error", m.Text)
	for _, f := range m.Details {
		if f.Code == errlog.Unexplained || hasMatch && (f.Code == errlog.ColumnBuffer || f.Code == errlog.TooMuch) {
			continue
		}
		if !f.IsSymptom && f.Code != errlog.NotConvolution {
			d.Field("Also", f.String())
		}
		d.Field("Try", f.Advice)
		d.Command(f.Command)
	}
}

// notOfTheLayer are the findings that explain a lack of memory, whichever layer made the request.
var notOfTheLayer = []errlog.Code{
	errlog.Fragmentation, errlog.OtherProcess, errlog.OutsideAllocator, errlog.MemoryFraction,
}

// revise sets the layer's own diagnosis against the pasted error.
func (e *Explanation) revise() {
	r, m := &e.Record, e.Message
	switch {
	case e.Match != nil:
		isOwnTrouble := r.Status != results.OK || e.Match.Kind == torch.Workspace && e.Trouble != NoTrouble
		if !isOwnTrouble && !m.reading.OOM.Recovered {
			e.Diagnosis = m.crowdedOut(e.Match.Name)
		}
	case m.hasFailure() && !m.isAccountedFor(r):
		e.cannotAccount()
		if first := m.Details[0]; e.Trouble == NoTrouble && slices.Contains(notOfTheLayer, first.Code) {
			e.Cause = first.Text
		}
	}
}

// cannotAccount keeps the explanation from clearing a layer whose error the plan does not show.
func (e *Explanation) cannotAccount() {
	e.isUnaccounted = true
	e.doubt("the plan cannot account for the error")
	if e.Trouble == NoTrouble {
		e.Cause = "The plan cannot account for the error. " + needs(&e.Record)
	}
	e.Cause += pastInt32(e.Record.Case)
}

// claimsNoCure reports whether the plan runs where the program failed. No change can then be shown to cure that.
func (e *Explanation) claimsNoCure() bool { return e.isUnaccounted && e.Record.Status == results.OK }

// crowdedOut blames the rest of the program, where the layer fits alone and one of its plain tensors failed.
func (m *Message) crowdedOut(name string) Diagnosis {
	cause := fmt.Sprintf("The layer fits by itself, but too little memory was left for its %s.", name)
	switch {
	case slices.Contains(m.Findings, errlog.OtherProcess):
		cause += " Another process holds the rest."
	case slices.Contains(m.Findings, errlog.Fragmentation):
		cause += " PyTorch's cache is fragmented."
	default:
		cause += " 'convcliff model' shows what else a program holds."
	}
	return Diagnosis{Cause: cause, Trouble: Crowded}
}

// hasFailure reports whether the log has an error, and not only warnings.
func (m *Message) hasFailure() bool {
	isError := func(s errlog.Symptom) bool { return !s.IsWarning() }
	return m.reading.OOM.Requested.Known() && !m.reading.OOM.Recovered ||
		slices.ContainsFunc(m.request.Log.Symptoms, isError)
}

// isAccountedFor reports whether a record, none of whose allocations is the request, fails as the log does.
func (m *Message) isAccountedFor(r *results.Record) bool {
	isRefused := r.Status != results.OK && r.Status != results.OOM
	isUnsound := isRefused || len(r.Faults) > 0 || slices.Contains(r.WarningCodes, warning.CardUnsupported)
	return slices.ContainsFunc(m.request.Log.Symptoms, func(s errlog.Symptom) bool {
		switch s.Code {
		case errlog.Limit, errlog.MissingType:
			return isRefused && mayRaise(r, s.Kernel)
		case errlog.NoSize, errlog.LibraryMemory:
			return r.Status == results.OOM
		case errlog.NoEngine:
			return isUnsound || r.Status == results.OOM
		case errlog.IllegalAccess, errlog.CuDNNError:
			return isUnsound
		}
		return false
	})
}

// mayRaise reports whether a record's case reaches a family of PyTorch's kernels.
func mayRaise(r *results.Record, kernel errlog.Kernel) bool {
	switch kernel {
	case errlog.PaddingKernel:
		return r.Case.PaddingMode != conv.Zeros
	case errlog.DepthwiseKernel, errlog.ColumnKernel:
		return r.Backend == results.BackendNative
	}
	return kernel == errlog.AnyKernel
}

// pastInt32 returns a sentence, with a space before it, on a tensor that is past 32-bit indices, or "".
func pastInt32(c conv.Case) string {
	const hint = " %s has %d elements, past the 32-bit limit of %d, where kernels have failed that planning accepts%s."
	if weight := c.WeightBytes() / c.DType.Bytes(); weight > math.MaxInt32 {
		return fmt.Sprintf(hint, "The weight", weight, math.MaxInt32, " (pytorch/pytorch#77844)")
	}
	if c.PastInt32() {
		return fmt.Sprintf(hint, "A tensor", c.LargestTensor(), math.MaxInt32, "")
	}
	return ""
}
