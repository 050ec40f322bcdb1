package trace

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A Fault is an exception that the traced code raised. It is bad input.
type Fault struct {
	Subject   string
	Traceback string // as Python prints it, without the tracer's frames
	Hints     []string
}

func (f *Fault) Error() string {
	lines := each.Map(strings.Split(f.Traceback, "\n"), phrase.Printable)
	return strings.Join(append([]string{f.Subject + " failed: " + f.Exception(), "", strings.Join(lines, "\n")},
		f.Hints...), "\n")
}

// Exception returns the first line of the last exception, such as "ValueError: too small".
func (f *Fault) Exception() string {
	lines := strings.Split(f.Traceback, "\n")
	at := 0
	for i, line := range lines {
		if strings.HasPrefix(line, `  File "`) {
			at = i
		}
	}
	for at < len(lines)-1 && strings.HasPrefix(lines[at], " ") {
		at++
	}
	return phrase.Printable(lines[at])
}

// toError returns the error for how a trace ended, or nil if it ended well.
func (f *failure) toError(t *Trace) error {
	if f == nil {
		return nil
	}
	if f.Text != "" {
		return usererr.Errorf("%s", strings.Join(append([]string{phrase.Printable(f.Text)}, t.sandboxHints(f.Text)...), "\n"))
	}
	fault := &Fault{Subject: t.Subject.String(), Traceback: f.Traceback}
	hint := func(format string, args ...any) { fault.Hints = append(fault.Hints, "\n"+fmt.Sprintf(format, args...)) }
	exception := fault.Exception()
	switch {
	case f.Untraceable:
		return fmt.Errorf("%w", fault)
	case strings.Contains(exception, "Could not run '"):
		hint("This operator has no meta kernel, and so cannot be traced.")
	case strings.Contains(exception, "CUDA") || strings.Contains(exception, "is_cuda"):
		hint("If this comes from a CUDA extension: it cannot run without a GPU, " +
			"unless it is an operator with a torch.library.register_fake.")
	}
	for _, advice := range t.sandboxHints(f.Traceback) {
		hint("%s", advice)
	}
	for _, u := range t.Unseen() {
		if u.NeedsValues() {
			hint("Before this, the trace had to guess: %s.", phrase.Printable(u.String()))
		}
	}
	return usererr.Errorf("%w", fault)
}
