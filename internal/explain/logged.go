package explain

import (
	"strconv"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/report/words"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A LoggedPass is what a program's log says of one pass of the case.
type LoggedPass struct {
	Pass conv.Pass `json:"pass"`
	results.Logged
}

// loggedPasses returns what a request's log, or the record that it made of one, says of its case.
func loggedPasses(q *intake.Request) []LoggedPass {
	list, c := []LoggedPass{}, q.Case
	if q.Record != nil && q.Record.Logged != nil {
		return append(list, LoggedPass{c.Pass, *q.Record.Logged})
	} else if q.Program == nil {
		return list
	}
	layer := logs.WithoutPass(c)
	for _, logged := range q.Program.Convolutions {
		if logs.WithoutPass(logged.Case) == layer && (c.Pass == conv.Train || c.Pass == logged.Case.Pass) {
			list = append(list, LoggedPass{logged.Case.Pass, *q.Program.Logged(&logged)})
		}
	}
	return list
}

// noteLogged takes in the doubts that a program's log raises.
func (e *Explanation) noteLogged() {
	for _, logged := range e.Logged {
		if logged.Failure != "" && isSound(&e.Record) && !e.isUnaccounted {
			e.cannotAccount()
		}
		for _, difference := range logged.Differences {
			e.doubt("the logged convolution differs from the case: " + difference)
		}
		planned := e.Record.Forecast(logged.Pass).Algorithm
		switch {
		case logged.Algorithm == "" || planned == "":
		case logged.Stage == string(logs.Tried):
			e.doubt("the program tries plans in turn, and planning does not tell how long one takes or which is kept")
		case logged.CuDNN != "" && logged.CuDNN != e.Record.Env.CuDNNLoaded:
			e.doubt("the log's plan is by another cuDNN, whose engines have other numbers")
		case logged.Algorithm != planned:
			e.doubt("the program took another plan than the one planned here")
		}
	}
}

// addLogged adds what a trace measured, kernel by kernel, or else the log's plans.
func (e *Explanation) addLogged(d *doc.Document) {
	traced := e.tracedPasses()
	if traced == nil {
		d.Section("The log's plans", e.loggedTable())
		return
	}
	t := doc.NewTable("pass", ">calls", ">time", "kernel")
	for _, l := range traced {
		for _, k := range l.Traced.Kernels {
			t.Add(l.tracedName(), strconv.Itoa(l.Traced.Calls), words.Milliseconds(k.MS), k.Name)
		}
	}
	d.Section("The trace's kernels, in the median call", t)
}

// loggedTable sets the log's plan for each pass beside the record's.
func (e *Explanation) loggedTable() *doc.Table {

	t := doc.NewTable("pass", "in the log", ">count", "its plan", ">its workspace", "planned here", ">workspace")
	for _, logged := range e.Logged {
		plan := e.Record.Forecast(logged.Pass)
		stage := logged.Stage
		if logged.Failure != "" {
			stage = "failed with " + logged.Failure
		}
		t.Add(string(logged.Pass), stage, strconv.FormatInt(logged.Count, 10), string(logged.Algorithm),
			units.BytesOr(logged.WorkspaceBytes, ""), string(plan.Algorithm), units.BytesOr(plan.WorkspaceBytes, ""))
	}
	return t
}
