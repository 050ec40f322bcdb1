package explain

import (
	"strconv"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// A LoggedPass is what a program's log says of one pass of the case.
type LoggedPass struct {
	Pass conv.Pass `json:"pass"`
	results.Logged
}

// loggedPasses returns what a log, which may be nil, says of a case.
func loggedPasses(log *logs.Log, c conv.Case) []LoggedPass {
	list := []LoggedPass{}
	if log == nil {
		return list
	}
	layer := logs.WithoutPass(c)
	for _, logged := range log.Convolutions {
		if logs.WithoutPass(logged.Case) == layer && (c.Pass == conv.Train || c.Pass == logged.Case.Pass) {
			list = append(list, LoggedPass{logged.Case.Pass, *log.Logged(&logged)})
		}
	}
	return list
}

// noteLogged takes in what a program's log says of the case.
func (e *Explanation) noteLogged(log *logs.Log) {
	e.Logged = loggedPasses(log, e.Record.Case)
	for _, logged := range e.Logged {
		if logged.Failure != "" && isSound(&e.Record) && !e.isUnaccounted {
			e.cannotAccount()
		}
		for _, difference := range logged.Differences {
			e.doubt("the logged convolution differs from the case: " + difference)
		}
		planned, _ := e.planOf(logged.Pass)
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

// planOf returns the record's plan for one pass, and its workspace.
func (e *Explanation) planOf(pass conv.Pass) (results.Text, *int64) {
	for _, step := range e.Record.Steps {
		if step.Pass == pass {
			return step.Algorithm, step.WorkspaceBytes
		}
	}
	return e.Record.Algorithm, e.Record.WorkspaceBytes
}

// loggedTable sets the log's plan for each pass beside the record's.
func (e *Explanation) loggedTable() *doc.Table {
	size := func(bytes *int64) string {
		if bytes == nil {
			return ""
		}
		return units.Bytes(*bytes)
	}
	t := doc.NewTable("pass", "in the log", ">count", "its plan", ">its workspace", "planned here", ">workspace")
	for _, logged := range e.Logged {
		algorithm, workspace := e.planOf(logged.Pass)
		stage := logged.Stage
		if logged.Failure != "" {
			stage = "failed with " + logged.Failure
		}
		t.Add(string(logged.Pass), stage, strconv.FormatInt(logged.Count, 10), string(logged.Algorithm),
			size(logged.WorkspaceBytes), string(algorithm), size(workspace))
	}
	return t
}
