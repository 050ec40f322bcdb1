package advice

import (
	"slices"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
)

// changesOfTarget lists the changes that apply and need no new trace. Each has one or more forms.
// Real PyTorch is its own target, and has none.
func (s *remedySearch) changesOfTarget() (list [][]change) {
	if !s.run.CanRetarget() {
		return nil
	}
	list = [][]change{s.againstFragments(s.run), s.otherReleases(), s.otherCuDNNs()}
	if s.run.Planned.Rules.CuDNNOff {
		list = append(list, []change{{Change: remedy.CuDNNOn, flags: "--cudnn installed",
			retarget: func(t *engine.Spec) { t.CuDNN = "" }}})
	}
	return slices.DeleteFunc(list, func(forms []change) bool { return len(forms) == 0 })
}

// againstFragments returns the allocator's settings that may cure a run whose tensors alone would fit.
func (s *remedySearch) againstFragments(r *model.Run) (forms []change) {
	if !s.run.CanRetarget() || !r.IsFragmented() || r.Expandable {
		return nil
	}
	for _, c := range remedy.AgainstFragments(r.Rules) {
		forms = append(forms, change{Change: c.Change, flags: cmdline.Join("--allocator", c.Settings),
			retarget: func(t *engine.Spec) { t.Allocator = c.Settings }})
	}
	return forms
}

// otherReleases returns the nearest release whose rules treat the run better. Then comes the newest, if that or
// its cuDNN's plans may help.
func (s *remedySearch) otherReleases() (forms []change) {
	own := s.run.Planned.Rules
	if own.Release.Bare() {
		return nil
	}
	var versions []string
	if better := s.betterReleases(); len(better) > 0 {
		// One whose own cuDNN is here can be planned with no substitute.
		installed := remedy.InstalledCuDNNs()
		nearest := slices.IndexFunc(better, func(r torch.Release) bool { return slices.Contains(installed, r.CuDNN) })
		versions = []string{better[max(nearest, 0)].Version}
	}
	newest := torch.Newest().Version
	if version.Compare(newest, own.Release.Version) > 0 && (len(versions) > 0 || plansMatter(s.run)) {
		versions = append(versions, newest)
	}
	for _, release := range slices.Compact(versions) {
		flags := "--torch " + release
		if s.run.Planned.Spec.UnderRelease(release).CuDNN != s.run.Planned.Spec.CuDNN {
			flags += " --cudnn installed"
		}
		forms = append(forms, change{Change: remedy.ToRelease(release), flags: flags, installs: true,
			retarget: func(t *engine.Spec) { *t = t.UnderRelease(release) }})
	}
	return forms
}

// betterReleases returns the newer releases under whose rules the run meets fewer obstacles, or else the older
// ones. The nearest is first.
func (s *remedySearch) betterReleases() []torch.Release {
	own, obstacles := s.run.Planned.Rules, s.obstacleCounter()
	now := obstacles(own)
	var newer, older []torch.Release
	for _, release := range torch.Releases() {
		env := own
		env.Release, env.CuDNN, env.PlannedBy = release, "", ""
		if now == 0 || obstacles(env) >= now {
			continue
		}
		switch order := version.Compare(release.Version, own.Release.Version); {
		case order > 0:
			newer = append(newer, release)
		case order < 0:
			older = slices.Insert(older, 0, release)
		}
	}
	if len(newer) > 0 {
		return newer
	}
	return older
}

func (s *remedySearch) otherCuDNNs() (forms []change) {
	if s.run.Planned.CuDNN == targets.None {
		return nil
	}
	obstacles := s.obstacleCounter()
	now := obstacles(s.run.Planned.Rules)
	mayHelp := func(env torch.Env) bool { return obstacles(env) < now || plansMatter(s.run) }
	for _, cudnn := range remedy.OtherCuDNNs(s.run.Planned, mayHelp) {
		forms = append(forms, change{Change: remedy.ToCuDNN(s.run.Planned, cudnn), flags: "--cudnn " + cudnn, installs: true,
			retarget: func(t *engine.Spec) { t.CuDNN = cudnn }})
	}
	return forms
}

// obstacleCounter returns a function that counts, by PyTorch's rules alone, the run's distinct convolutions that
// are unfolded or refused, and its other operators that are refused.
func (s *remedySearch) obstacleCounter() func(torch.Env) int {
	layers := each.Distinct(s.run.Convolutions(), func(l *report.Layer) string { return l.Case.String() })
	sized := each.Keep(s.run.Trace.OfType(trace.Op), func(e *trace.Event) bool { return e.Sizes != nil })
	return func(env torch.Env) (count int) {
		for _, l := range layers {
			o := torch.Run(l.Case, env, nil)
			hasColumns := slices.ContainsFunc(o.Steps, func(step torch.Step) bool { return step.Workspace > 0 })
			if o.Unsupported != "" || o.Native && hasColumns {
				count++
			}
		}
		return count + len(each.Keep(sized, func(e *trace.Event) bool { return env.Release.Refuses(e.Call()) != "" }))
	}
}

// plansMatter reports whether other plans of cuDNN's could cure the run, or lower its peak much.
func plansMatter(r *model.Run) bool {
	o := r.Outcome()
	isLarge := float64(r.AtPeak.Of(report.Workspace)) >= mattersAbove*float64(r.PeakBytes)
	return o.Hazard != "" || len(r.Unsupported()) > 0 || isLarge && len(r.Unfolded()) == 0
}
