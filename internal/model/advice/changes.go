package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/model"
	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/remedy"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/torch"
)

// A change is one of the remedy package's, with the way to make it from outside the user's code.
type change struct {
	remedy.Change
	flags    string
	apply    func(*trace.Request) // nil if only the target changes
	retarget func(*engine.Spec)   // nil if it does not
	// isExpected is set for what a user would think of, which is listed even if it does not help.
	isExpected bool
	installs   bool
	parts      []change // of a combined one
}

// code returns Python, or the shell line of a change that needs no Python.
func (c change) code() string {
	if c.ForModel == "" {
		return c.Shell
	}
	return phrase.Either(c.Shell == "", "", "# First, in a shell: "+c.Shell+"\n") + c.ForModel
}

func enabling(c remedy.Change, name string) change {
	return change{Change: c, flags: "--enable " + name, installs: c.Kind == remedy.Guard,
		apply: func(q *trace.Request) { q.Changes.Enable = append(slices.Clip(q.Changes.Enable), name) }}
}

func expected(c remedy.Change, flags string, apply func(*trace.Request)) change {
	return change{Change: c, flags: flags, apply: apply, isExpected: true}
}

// changesOfRun lists the changes that apply and need a new trace, but for the batch. Each has one or more forms.
func (s *remedySearch) changesOfRun() (list [][]change) {
	r := s.run
	has := func(test func(conv.Case) bool) bool {
		return slices.ContainsFunc(r.Convolutions(), func(l *report.Layer) bool { return test(l.Case) })
	}
	isHalf := has(func(c conv.Case) bool { return c.DType.Bytes() == 2 })
	if r.Trace.Request.Changes.AMP == "" && !isHalf && r.Trace.Request.DType.Bytes()%4 == 0 {
		list = append(list, []change{expected(remedy.MixedPrecision(r.Trace.Trains()), "--amp fp16",
			func(q *trace.Request) { q.Changes.AMP = conv.FP16 })})
	}
	for _, c := range slices.Concat(s.changesOfLayers(), s.ownSwitches()) {
		list = append(list, []change{c})
	}
	wouldSplit := func(c conv.Case) bool {
		count, _ := torch.GuardSlabs(c, s.run.Planned.Rules)
		return count > 1
	}
	if !r.Trace.IsGuarded() && has(wouldSplit) {
		list = append(list, []change{enabling(remedy.CallGuard, "guard")})
	}
	turnsCuDNNOff := func(e trace.Event) bool { return e.Conv != nil && e.Conv.CuDNNOff }
	if !s.run.Planned.Rules.CuDNNOff && slices.ContainsFunc(r.Trace.Events, turnsCuDNNOff) {
		list = append(list, []change{enabling(remedy.CuDNNOn, "cudnn")})
	}
	if forms := s.checkpoints(); len(forms) > 0 && len(r.Trace.Request.Changes.Checkpoint) == 0 {
		list = append(list, forms)
	}
	return list
}

// changesOfLayers returns each change to a layer that applies to some convolution, and can be made to them all.
func (s *remedySearch) changesOfLayers() (list []change) {
	now := s.run.Trace.Request
	for _, l := range s.run.Convolutions() {
		for _, c := range remedy.OfCase(l.Case) {
			switch {
			case c.ForModel == "" || slices.ContainsFunc(list, func(other change) bool { return other.Kind == c.Kind }):
			case c.Kind == remedy.Layout && !now.Changes.ChannelsLast:
				list = append(list,
					expected(c.Change, "--layout channels_last", func(q *trace.Request) { q.Changes.ChannelsLast = true }))
			case c.Kind == remedy.Padding:
				list = append(list,
					expected(c.Change, "--padding-mode zeros", func(q *trace.Request) { q.Changes.ZeroPadding = true }))
			case c.Kind == remedy.Benchmark && !l.Case.Benchmark && missesTensorCores(l) && s.run.Outcome().IsSound():
				list = append(list,
					change{Change: c.Change, flags: "--benchmark", apply: func(q *trace.Request) { q.Changes.Benchmark = true }})
			case c.Kind == remedy.TF32:
				list = append(list, enabling(c.Change, "tf32"))
			case c.Kind == remedy.Deterministic:
				list = append(list, enabling(c.Change, "nondeterministic"))
			// A script sets its own type, and training in 16 bits throughout is seldom stable.
			case c.Kind == remedy.DType && c.Of(l.Case).DType == conv.FP16 && s.run.Trace.Subject.Model != nil && !now.Train:
				list = append(list,
					change{Change: c.Change, flags: "--dtype fp16", apply: func(q *trace.Request) { q.DType = conv.FP16 }})
			}
		}
	}
	return list
}

// missesTensorCores reports whether a layer is on a cliff, and has lost its tensor cores there.
func missesTensorCores(l *report.Layer) bool {
	return l.Cliff != nil && l.Cliff.Side == "on" && l.Record.LacksTensorCores()
}

// regainsTensorCores reports whether a changed run has tensor cores in a layer that missed them.
func (s *remedySearch) regainsTensorCores(changed *model.Run) bool {
	return slices.ContainsFunc(s.run.Convolutions(), func(own *report.Layer) bool {
		return missesTensorCores(own) && slices.ContainsFunc(changed.Convolutions(), func(l *report.Layer) bool {
			return l.Module == own.Module && l.Where == own.Where && l.Record.HasTensorCores()
		})
	})
}

// ownSwitches returns a change for each way in which the model can save memory by itself.
func (s *remedySearch) ownSwitches() (list []change) {
	r := s.run
	isBatched := func(l *report.Layer) bool { return l.Case.Batch > 1 }
	layers := r.Convolutions()
	for _, row := range []struct {
		name    string
		kind    remedy.Kind
		applies bool
	}{
		{"tiling", remedy.Tiling, true},
		{"slicing", remedy.Slicing, len(layers) == 0 || isBatched(layers[0])},
		{"gradient_checkpointing", remedy.Checkpoint, r.Trace.Trains()},
	} {
		var switches []remedy.Switch
		for _, e := range r.Trace.OfType(trace.Switch) {
			if e.Name == row.name {
				module := remedy.Module{Model: e.Place.Class, Path: e.Place.Module}
				switches = append(switches, remedy.Switch{Module: module, Method: e.Text})
			}
		}
		if row.applies && len(switches) > 0 && !slices.Contains(r.Trace.Request.Changes.Enable, row.name) {
			list = append(list, enabling(remedy.CallSwitches(row.kind, switches), row.name))
		}
	}
	return list
}

// checkpoints returns a way to checkpoint large blocks, and one for smaller ones.
func (s *remedySearch) checkpoints() (forms []change) {
	for _, share := range []int64{2, 6} {
		names := blocksToCheckpoint(s.run, "", s.run.HeldForBackward.Total()/share)
		blocks := make([]remedy.Module, len(names))
		for i, name := range names {
			blocks[i].Path = name
			if s.run.Trace.Subject.Model == nil { // A script's names start with their model's class.
				blocks[i].Model, blocks[i].Path, _ = strings.Cut(name, ".")
			}
		}
		slices.SortStableFunc(blocks, func(a, b remedy.Module) int { return cmp.Compare(a.Model, b.Model) })
		form := expected(remedy.CheckpointBlocks("checkpoint "+report.SomeOf(names), blocks),
			"--checkpoint "+cmdline.Quote(strings.Join(names, ",")), func(q *trace.Request) { q.Changes.Checkpoint = names })
		if len(names) > 0 && (len(forms) == 0 || forms[0].flags != form.flags) {
			forms = append(forms, form)
		}
	}
	return forms
}

// blocksToCheckpoint returns the largest blocks inside a parent that hold at most limit
// for backward, or cannot be divided. One that holds next to nothing, or nearly all, would save nothing.
func blocksToCheckpoint(r *model.Run, parent string, limit int64) (names []string) {
	blocks := r.Trace.Blocks()
	inside := func(name, block string) bool { return block == "" || strings.HasPrefix(name, block+".") }
	for _, block := range blocks {
		between := func(other string) bool { return inside(other, parent) && inside(block, other) }
		if !inside(block, parent) || slices.ContainsFunc(blocks, between) {
			continue
		}
		layers := each.Keep(r.Layers, func(l *report.Layer) bool { return l.Module == block || inside(l.Module, block) })
		held := each.Sum(layers, func(l *report.Layer) int64 { return l.HeldBytes })
		var parts []string
		if held > limit {
			parts = blocksToCheckpoint(r, block, limit)
		}
		if total := r.HeldForBackward.Total(); len(parts) == 0 && held > total/200 && held < total-total/10 {
			parts = []string{block}
		}
		names = append(names, parts...)
	}
	return names
}

func (s *remedySearch) toBatch(batch int64) change {
	c := remedy.ToBatch(batch)
	if s.run.Trace.Subject.Model != nil {
		c.ForModel = fmt.Sprintf("x = x[:%d].clone()  # or load batches of %[1]d, with their targets", batch)
	}
	return expected(c, fmt.Sprintf("--batch %d", batch), func(q *trace.Request) { q.SetBatch(batch) })
}

// rivals holds the kinds that stand for another, of which only one can be made.
var rivals = map[remedy.Kind]remedy.Kind{remedy.AMP: remedy.DType, remedy.CuDNN: remedy.Torch}

// compatible returns the first change of each kind, and of each pair of rivals.
func compatible(changes []change) []change {
	return each.Distinct(changes, func(c change) remedy.Kind {
		if c.Kind == remedy.AMP || c.installs {
			return cmp.Or(rivals[c.Kind], c.Kind)
		}
		return c.Kind
	})
}

// placeInProgram orders code: the allocator's comes before PyTorch is imported, and autocast's calls the model.
var placeInProgram = map[remedy.Kind]int{remedy.Allocator: -1, remedy.AMP: 1}

// together returns several changes as one.
func together(changes ...change) change {
	if len(changes) == 1 {
		return changes[0]
	}
	all := change{Change: remedy.Change{Kind: remedy.Combined}}
	for _, c := range changes {
		if c.parts == nil {
			all.parts = append(all.parts, c)
		}
		all.parts = append(all.parts, c.parts...)
	}
	var texts, flags, code []string
	for _, c := range all.parts {
		texts, flags = append(texts, c.Text), append(flags, c.flags)
		all.ChangesOutput, all.installs = all.ChangesOutput || c.ChangesOutput, all.installs || c.installs
		all.Shell = cmp.Or(all.Shell, c.Shell)
		all.apply, all.retarget = inTurn(all.apply, c.apply), inTurn(all.retarget, c.retarget)
	}
	inOrder := func(a, b change) int { return placeInProgram[a.Kind] - placeInProgram[b.Kind] }
	for _, c := range slices.SortedStableFunc(slices.Values(all.parts), inOrder) {
		if c.ForModel != "" {
			code = append(code, c.ForModel)
		}
	}
	all.Text, all.flags, all.ForModel = strings.Join(texts, "; "), strings.Join(flags, " "), strings.Join(code, "\n")
	return all
}

// inTurn joins two functions, either of which may be nil.
func inTurn[T any](first, second func(*T)) func(*T) {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	return func(value *T) {
		first(value)
		second(value)
	}
}
