package repro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/report/doc"
)

// writeLogged gives what a program's own log says of the case, which a maintainer trusts more than a plan.
func (r *Report) writeLogged(p *doc.Document) {
	if r.fromLog == nil {
		return
	}
	p.Title(2, "In the program's log")
	t := doc.NewTable("pass", "stage", ">count", "plan", "workspace, bytes", "failure")
	for _, logged := range r.fromLog.Logged {
		t.Add(string(logged.Pass), logged.Stage, strconv.FormatInt(logged.Count, 10), string(logged.Algorithm),
			exact(logged.WorkspaceBytes), logged.Failure)
	}
	p.Table(t)
}

// logSummary gives the log's plans in a line, or "" if there is no log.
func (r *Report) logSummary() string {
	if r.fromLog == nil {
		return ""
	}
	parts := each.Map(r.fromLog.Logged, func(l explain.LoggedPass) string {
		return strings.TrimSpace(fmt.Sprintf("%s %s %s", l.Pass, l.Stage, l.Algorithm))
	})
	text := strings.Join(parts, "; ") + "."
	if doubts := r.doubtsOfLog(); doubts != "" {
		text += " Planning may not show what the program does: " + doubts + "."
	}
	return text
}

// contradiction returns what the user's log shows of the bad case if the plan disagrees with that, and else nil.
// A report would then be of a fault that only the plan has.
func (r *Report) contradiction() *explain.Shown {
	e := r.fromLog
	if e == nil || e != r.explanation || r.request.axis != "" || e.Shown == nil || e.Shown.Differs == "" {
		return nil
	}
	return e.Shown
}

// doubtsOfLog says why the planned case may not be what a program's log shows, or returns "".
func (r *Report) doubtsOfLog() string {
	if r.fromLog == nil {
		return ""
	}
	doubts := slices.Clone(r.fromLog.Unchecked)
	for _, logged := range r.fromLog.Logged {
		if logged.Failure != "" {
			doubts = append(doubts, "the log's "+string(logged.Pass)+" failed with "+logged.Failure)
		}
	}
	return anonymous(strings.Join(doubts, "; "))
}
