package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A LoggedPass is what a program's log says of one pass of the case.
type LoggedPass struct {
	Pass conv.Pass `json:"pass"`
	results.Logged
}

// StatedInProgram returns what a program's log says of the target.
func StatedInProgram(log *logs.Log) Stated {
	s := Stated{Torch: log.Torch, CuDNN: log.CuDNN, Device: log.Device}
	if log.CuDNNIsOff {
		s.CuDNN = targets.Off
	}
	return s
}

// withoutPass spells a case so that its passes are alike.
func withoutPass(c conv.Case) string {
	c.Pass = conv.Forward
	return c.String()
}

// A LoggedLayer is the passes of one layer in a program's log. Its case is a training step if there are several.
type LoggedLayer struct {
	conv.Case
	// Count is that of its most frequent pass.
	Count int64
}

// LoggedLayers returns the layers of a log that take an input, if one is given, and meet the conditions of --where.
// It returns at least one, or an error.
func LoggedLayers(log *logs.Log, shape conv.Shape, where []string) ([]LoggedLayer, error) {
	records := make([]results.Record, len(log.Convolutions))
	for i, c := range log.Convolutions {
		records[i].Case = c.Case
	}
	records, err := results.Where(records, where...)
	if err != nil {
		return nil, err
	}
	isKept := map[string]bool{}
	for _, r := range records {
		isKept[r.Case.String()] = shape == nil || slices.Equal(shape, inputOf(r.Case))
	}
	var layers []LoggedLayer
	places := map[string]int{}
	for _, c := range log.Convolutions {
		place, isSeen := places[withoutPass(c.Case)]
		switch {
		case !isKept[c.Case.String()]:
		case isSeen:
			layers[place].Pass, layers[place].Count = conv.Train, max(layers[place].Count, c.Count)
		default:
			places[withoutPass(c.Case)] = len(layers)
			layers = append(layers, LoggedLayer{c.Case, c.Count})
		}
	}
	if len(layers) == 0 {
		return nil, usererr.Errorf("no convolution of the log suits --input and --where; without them all are listed")
	}
	return layers, nil
}

// SeveralLogged is the error for a log of which one layer has yet to be chosen. It lists the largest.
func SeveralLogged(layers []LoggedLayer) error {
	const mostListed = 12
	largest := slices.SortedStableFunc(slices.Values(layers),
		func(a, b LoggedLayer) int { return cmp.Compare(b.TensorBytes(), a.TensorBytes()) })
	list := ""
	for _, l := range largest[:min(len(largest), mostListed)] {
		list += fmt.Sprintf("\n  %d × %v", l.Count, l.Case)
	}
	if len(largest) > mostListed {
		list += fmt.Sprintf("\n  and %d smaller", len(largest)-mostListed)
	}
	return usererr.Errorf("the log has %d different layers; 'convcliff sweep' plans them all, or choose one, as with %s:%s",
		len(layers), conditionsFor(largest[0], largest), list)
}

// conditionsFor returns the --where flags that tell one layer from the others.
func conditionsFor(chosen LoggedLayer, all []LoggedLayer) string {
	var flags []string
	for _, key := range conv.Keys() {
		value := chosen.Get(key)
		alike := slices.DeleteFunc(slices.Clone(all), func(l LoggedLayer) bool { return l.Get(key) != value })
		if len(alike) < len(all) && key != "pass" {
			flags, all = append(flags, "--where "+key+"="+value), alike
		}
	}
	return strings.Join(flags, " ")
}

// loggedPasses returns what a log, which may be nil, says of a case.
func loggedPasses(log *logs.Log, c conv.Case) []LoggedPass {
	list := []LoggedPass{}
	if log == nil {
		return list
	}
	layer := withoutPass(c)
	for _, logged := range log.Convolutions {
		if withoutPass(logged.Case) == layer && (c.Pass == conv.Train || c.Pass == logged.Case.Pass) {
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
