package model

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Matched is a report, with what it shows of an out-of-memory message. It is the JSON of `model`.
type Matched struct {
	*Report
	// Match is nil if there is no message, or nothing on the report's target makes its request.
	Match *Match `json:"match"`

	lines []string
}

// Write is [Report.Write], after the answer to the message.
func (m *Matched) Write(w io.Writer, allLayers bool) error {
	if len(m.lines) > 0 {
		d := doc.New(w, doc.Terminal)
		for _, line := range m.lines {
			d.List(wrap(line, terminalWidth(), 2, false)...)
		}
		d.List("")
		if err := d.Flush(); err != nil {
			return err
		}
	}
	return m.Report.Write(w, allLayers)
}

// A Match is the allocation of a run that an out-of-memory message asks for.
type Match struct {
	Moment
	Bytes int64 `json:"bytes"` // unrounded
	// Releases are the PyTorch releases under which that module makes this request.
	Releases []string `json:"releases"`
	// Others name the other modules and lines that make it too.
	Others []string `json:"others"`
}

// A candidate is an allocation that prints as a message's request.
type candidate struct {
	Moment
	bytes         int64
	before        int64 // what was allocated when it was asked for
	inConvolution bool
}

// place names where a candidate is: by its module, or else its line.
func (c *candidate) place() string { return cmp.Or(c.Module, c.Where, c.Class) }

// contradicts reports whether a traceback ends in another kind of call than the candidate's.
func (c *candidate) contradicts(call paste.Call) bool {
	return call.Kind == paste.ConvolutionCall && !c.inConvolution || call.Kind == paste.OtherCall && c.inConvolution
}

// FindMatch looks in a report's run for the request of a log's message. Where the target names no release and
// only others make that request, the tracer changes to the likeliest of them, and gives the report for that.
func (s *Tracer) FindMatch(ctx context.Context, report *Report, log *paste.Log) (*Matched, error) {
	for _, oom := range log.OOMs {
		if matched, err := s.matchOnTarget(ctx, report, oom); matched != nil || err != nil {
			return matched, err
		}
	}
	for _, oom := range log.OOMs {
		if matched, err := s.matchOnOtherReleases(ctx, report, oom); matched != nil || err != nil {
			return matched, err
		}
	}
	line := fmt.Sprintf("Nothing in this run asks for the message's %v, under any known PyTorch. "+
		"Its input, batch or type may differ from the failing run's, or the trace may not see it.", log.OOMs[0].Requested)
	return &Matched{Report: report, lines: []string{line}}, ctx.Err()
}

// matchOnTarget returns nil if nothing in the report's run makes the request.
func (s *Tracer) matchOnTarget(ctx context.Context, report *Report, oom paste.OOM) (*Matched, error) {
	found := candidatesFor(ctx, oom, report.trace, s.target)
	if len(found) == 0 {
		return nil, nil
	}
	best := slices.MinFunc(found, likelier(oom, report))
	_, releases, err := s.underEachRelease(ctx, oom, report, best.place())
	match := newMatch(best, found, releases)
	return &Matched{report, match, match.explain(oom, best)}, err
}

// matchOnOtherReleases returns nil if no release makes the request.
func (s *Tracer) matchOnOtherReleases(ctx context.Context, report *Report, oom paste.OOM) (*Matched, error) {
	found, releases, err := s.underEachRelease(ctx, oom, report, "")
	if err != nil || len(found) == 0 {
		return nil, err
	}
	if s.target.Spec.Torch == "" {
		spec := s.target.Spec
		spec.Torch = explain.Likeliest(oom, releases)
		if report, err = s.replayOn(ctx, report, spec); err != nil {
			return nil, err
		}
		if s.target, err = s.target.Engine().Open(ctx, spec); err != nil {
			return nil, err
		}
		if matched, err := s.matchOnTarget(ctx, report, oom); matched != nil || err != nil {
			matched.lines = append(matched.lines, "PyTorch "+spec.Torch+" is assumed; --torch names yours.")
			return matched, err
		}
	}
	best := slices.MinFunc(found, likelier(oom, report))
	line := fmt.Sprintf("Nothing asks for the message's %v under PyTorch %s. The %s of %v does under %s.",
		oom.Requested, report.Target.Torch, best.Allocation, best.Moment, explain.Ranges(releases))
	return &Matched{Report: report, lines: []string{line}}, nil
}

// underEachRelease returns the candidates at a place, or at any for "", and the releases that have one.
// PyTorch's rules alone decide that, so no cuDNN is asked.
func (s *Tracer) underEachRelease(ctx context.Context, oom paste.OOM, report *Report,
	place string) (all []candidate, releases []string, _ error) {
	for _, release := range torch.Releases() {
		spec := s.target.Spec
		spec.Torch = release.Version
		if spec.CuDNN != targets.Off {
			spec.CuDNN = targets.None
		}
		target, err := s.target.Engine().Open(ctx, spec)
		if usererr.IsBad(err) {
			continue // It lacks one of the allocator's settings.
		} else if err != nil {
			return nil, nil, err
		}
		found := slices.DeleteFunc(candidatesFor(ctx, oom, report.trace, target),
			func(c candidate) bool { return place != "" && c.place() != place })
		if len(found) > 0 {
			all, releases = append(all, found...), append(releases, release.Version)
		}
	}
	return all, releases, nil
}

// candidatesFor replays a trace on a target, and returns the allocations that print as a message's request, in order.
func candidatesFor(ctx context.Context, oom paste.OOM, t *trace, target *engine.Target) (found []candidate) {
	r := newReplayer(ctx, target, false)
	r.catchUp(t.events)
	steps := stepStarts(t.events, findLoops(t.events))
	var allocated int64
	freedBefore := map[int]int64{}
	for i, a := range r.ledger.Allocations()[:len(r.buffers)] {
		allocated -= freedBefore[i]
		// When cuDNN's workspace does not fit, PyTorch only warns, and tries the next plan.
		if oom.AsksFor(a) && (a.Launch == nil || oom.Recovered) {
			inConvolution := t.events[r.buffers[i].born].Conv != nil
			found = append(found, candidate{r.moment(t, steps, i), a.Bytes, allocated, inConvolution})
		}
		allocated += a.Bytes
		if a.FreedBefore != 0 {
			freedBefore[a.FreedBefore] += a.Bytes
		}
	}
	return found
}

// likelier orders candidates: those of the traceback's kind of call first, and then by how near they come to what
// the message says was allocated. If it does not say, the one at which the run fails comes next.
func likelier(oom paste.OOM, report *Report) func(a, b candidate) int {
	rank := func(c candidate) (mismatches, distance int64) {
		if c.contradicts(oom.Call) {
			mismatches += 2
		}
		if oom.Allocated.Known() {
			return mismatches, max(c.before-oom.Allocated.Bytes(), oom.Allocated.Bytes()-c.before)
		}
		if report.OOM == nil || report.OOM.Moment != c.Moment {
			mismatches++
		}
		return mismatches, 0
	}
	return func(a, b candidate) int {
		aMismatches, aDistance := rank(a)
		bMismatches, bDistance := rank(b)
		return cmp.Or(cmp.Compare(aMismatches, bMismatches), cmp.Compare(aDistance, bDistance))
	}
}

func newMatch(best candidate, all []candidate, releases []string) *Match {
	var others phrase.Tally
	for _, c := range all {
		if c.place() != best.place() {
			others.Add(c.place())
		}
	}
	return &Match{best.Moment, best.bytes, append([]string{}, releases...), append([]string{}, others.Texts...)}
}

// explain words a match, and how much it proves.
func (m *Match) explain(oom paste.OOM, c candidate) []string {
	lines := []string{fmt.Sprintf("The message's %v is the %s of %v.", oom.Requested, m.Allocation, m.Moment)}
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if len(m.Releases) > 0 {
		say("It asks for that under PyTorch %s.", explain.Ranges(m.Releases))
	}
	switch {
	case oom.FitsAnySmallBuffer():
		say("That says little: the allocator asks for that much for any small buffer, so the GPU was full already.")
	case len(m.Others) > 0:
		say("That is the likeliest; the same request comes from %s.", phrase.List(m.Others, 4))
	}
	if c.contradicts(oom.Call) {
		say("But the traceback ends in %s, so it may be a tensor of the same size that this run lacks.", oom.Call.Name)
	}
	if oom.Allocated.Known() {
		say("The message has %v allocated by then, and this run about %s.", oom.Allocated, units.Bytes(c.before))
	}
	return lines
}
