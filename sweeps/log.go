package sweeps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// A programLog is the log that a spec's cases are from.
type programLog struct {
	*logs.Log
	file   string
	byCase map[string]*logs.Convolution
}

// parseLog makes a spec of a log's convolutions. What the log says of its target becomes the axes, so flags beat it.
func parseLog(text io.Reader, file string) (*Spec, error) {
	read, err := logs.Read(text, file)
	if err != nil {
		return nil, err
	}
	log := &programLog{Log: read, file: file, byCase: map[string]*logs.Convolution{}}
	for i, c := range log.Convolutions {
		log.byCase[c.Case.String()] = &log.Convolutions[i]
	}
	spec := &Spec{entries: log.entries, columns: caseKeys, log: log}
	cudnn := phrase.Either(log.CuDNNIsOff, targets.Off, log.CuDNN)
	spec.axes, err = settingsOf([][2]string{{"device", log.Device}, {"torch", log.Torch}, {"cudnn", cudnn}}, file)
	return spec, err
}

func (l *programLog) entries(yield func(entry, error) bool) {
	for _, c := range l.Convolutions {
		where := l.file
		if c.Line > 0 {
			where += fmt.Sprint(":", c.Line)
		}
		own, err := settingsOf(c.Case.Settings(), where)
		if !yield(entry{where, own}, err) {
			return
		}
	}
}

// settingsOf reads pairs of a key and a value, and passes over those with no value.
func settingsOf(pairs [][2]string, where string) (settings, error) {
	given := each.Keep(pairs, func(pair [2]string) bool { return pair[1] != "" })
	return each.Try(given, func(pair [2]string) (*setting, error) { return newSetting(pair[0], where, pair[1]) })
}

// notes returns what to tell the user of the log. A nil log has none.
func (l *programLog) notes() []string {
	if l == nil {
		return nil
	}
	return each.Map(l.Notes(), func(note string) string { return l.file + ": " + note })
}

// replaceUnusableCuDNN leaves the choice of cuDNN to the target if the one that wrote the log is missing here or
// cannot plan. The user did not name it, so that is a doubt and no error.
func (s *Sweep) replaceUnusableCuDNN(ctx context.Context) {
	log := s.spec.log
	if log == nil || log.CuDNN == "" || s.spec.overrides.find("cudnn") != nil {
		return
	}
	_, err := s.firstTargets(ctx)
	bad, isOfTarget := errors.AsType[*targets.Error](err)
	if !isOfTarget || bad.Key != "cudnn" || !usererr.IsBad(err) {
		return // Prepare meets any other error again.
	}
	s.spec.axes = slices.DeleteFunc(slices.Clone(s.spec.axes), func(one *setting) bool { return one.key == "cudnn" })
	s.lacksLoggedCuDNN = true
	s.Warnings = append(s.Warnings, fmt.Sprintf("%s: another cuDNN stands in for the log's own: %v", log.file, bad.Err))
}

// firstTargets opens the targets of a log's first case, which all its cases share, and returns the first.
func (s *Sweep) firstTargets(ctx context.Context) (first *engine.Target, err error) {
	for b := range s.spec.blocks {
		for job, i := b.jobs(), 0; i < b.count && err == nil; i += b.cases.count() {
			var target *engine.Target
			target, err = s.engine.Open(ctx, job(i).Spec)
			first = cmp.Or(first, target)
		}
		break
	}
	return first, err
}

// addLog gives a record what the spec's log, if it has one, says of its case, and the doubts that come with that.
func (s *Sweep) addLog(r *results.Record) {
	log := s.spec.log
	if log == nil {
		return
	}
	var doubts warning.List
	if c := log.byCase[r.Case.String()]; c != nil { // A flag may have changed the case.
		r.Logged = log.Logged(c)
		if s.isOfTrace && c.Traced != nil {
			*r = log.measured(c, r)
		}
		if c.Failure != "" && r.Status == results.OK {
			doubts.Add(warning.LogDiffers, "the log shows a failure that the plan does not")
		}
		if len(c.Differences) > 0 && !r.IsFromTrace() {
			doubts.Add(warning.LogDiffers, "the logged convolution has more to it than a case can express")
		}
		if log.tookAnotherPlan(c, r) {
			doubts.Add(warning.LogDiffers, "the program took another plan than ours")
		}
	}
	if s.lacksLoggedCuDNN {
		doubts.Add(warning.LogDiffers, "the log is from cuDNN %s, which did not plan here", log.CuDNN)
	}
	if log.IsPartial {
		doubts.Add(warning.LogIncomplete, "part of the log is left out")
	}
	r.Warn(doubts...)
}

// tookAnotherPlan is false where the record is known to be for another card or cuDNN, whose plan may well differ.
func (l *programLog) tookAnotherPlan(c *logs.Convolution, r *results.Record) bool {
	isSameCuDNN := l.CuDNN == "" || l.CuDNN == string(r.Env.CuDNNLoaded)
	isSameCard := l.Device == "" || l.Device == r.Target.Device
	isTaken := c.Plan != "" && (c.Stage == logs.Built || c.Stage == logs.Ran)
	return isSameCuDNN && isSameCard && isTaken && r.Algorithm != "" && c.Plan != string(r.Algorithm)
}
