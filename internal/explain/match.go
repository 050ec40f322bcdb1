package explain

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// matching returns the index of the allocation that prints as a message's request, or -1.
// Of several it takes the one that fails, or else the last that PyTorch could report.
func matching(m paste.OOM, o *torch.Outcome) int {
	found := -1
	for i, a := range o.Allocations {
		switch {
		case !m.AsksFor(a):
		case o.OOM != nil && o.OOM.Index == i:
			return i
		case found < 0 || !isCuDNNWorkspace(o, i):
			found = i
		}
	}
	return found
}

func isCuDNNWorkspace(o *torch.Outcome, i int) bool {
	return !o.Native && o.Allocations[i].Kind == torch.Workspace
}

// matchingReleases returns those under which one of PyTorch's own buffers prints as the request.
func matchingReleases(m paste.OOM, c conv.Case, rules torch.Env, ownCuDNN bool) []string {
	versions := []string{}
	for _, release := range torch.Releases() {
		env := rules
		env.Release = release
		if !ownCuDNN {
			env.CuDNN = release.CuDNN
		}
		if o := torch.Run(c, env, nil); matching(m, &o) >= 0 {
			versions = append(versions, release.Version)
		}
	}
	return versions
}

// openByRules opens a target with no cuDNN unless it names one, since the rules alone tell what matches.
func openByRules(ctx context.Context, b *engine.Engine, spec engine.Spec) (*engine.Target, error) {
	spec.CuDNN = cmp.Or(spec.CuDNN, targets.None)
	return b.Open(ctx, spec)
}

// readMessage chooses among the requests of a question's log. To suit that one it may
// pad a subclass's input, and choose a release where the target has none.
func readMessage(ctx context.Context, b *engine.Engine, q *Question) (*Message, error) {
	target, err := openByRules(ctx, b, q.Target)
	if err != nil {
		return nil, err
	}
	given := q.Case
	r := reading{log: q.Log, spec: q.Target}
	var versions []string
	r.oom, q.Case, versions = firstMatch(q, target.Rules)
	m := newMessage(r)
	m.Releases = append(m.Releases, versions...)
	if !q.Case.Equal(given) {
		m.say("%s may pad by itself, and the request is that of its input padded to keep its size, %v, "+
			"so that is explained.", q.Subclass, inputOf(q.Case))
	}
	if o := target.ByRules(q.Case); q.Target.Torch == "" && len(versions) > 0 && matching(r.oom, &o) < 0 {
		q.Target.Torch, m.assumed = Likeliest(r.oom, versions), true
	}
	return m, nil
}

// firstMatch returns the first request that an allocation prints as, the case that makes it, and
// under which releases. If there is none, it returns the first request, if any, and the question's case.
func firstMatch(q *Question, rules torch.Env) (paste.OOM, conv.Case, []string) {
	for _, oom := range q.Log.OOMs {
		for _, c := range withOwnPadding(q.Case, q.Subclass) {
			if versions := matchingReleases(oom, c, rules, q.Target.CuDNN != ""); len(versions) > 0 {
				return oom, c, versions
			}
		}
	}
	if len(q.Log.OOMs) == 0 {
		return paste.OOM{}, q.Case, nil
	}
	return q.Log.OOMs[0], q.Case, nil
}

// Likeliest returns the newest of the versions that words its message so, or else the newest.
func Likeliest(m paste.OOM, versions []string) string {
	for _, v := range slices.Backward(versions) {
		if m.MayBeOf(v) {
			return v
		}
	}
	return versions[len(versions)-1]
}

// sayNoMatch words a request that no allocation prints as. It blames nothing else without a traceback that does.
func (m *Message) sayNoMatch(s subject) {
	m.say("No allocation of this layer prints as the %s that the message asks for.", m.Requested)
	if len(m.Releases) > 0 {
		m.say("One does under PyTorch %s.", Ranges(m.Releases))
		return
	}
	flags, name := m.nearMiss(s)
	switch call := m.call(); {
	case call.Kind == paste.OtherCall: // A finding says so.
	case flags != "":
		m.say("With %s, the %s would.", flags, name)
	case call.Kind == paste.ConvolutionCall:
		m.say("Yet it failed inside %s. So it is another layer's, or this one gets another input, "+
			"as when it is padded first. A file with all of print(model) is searched in every layer.", call.Name)
	default:
		m.say("The text does not tell whether it is another layer's or operator's, or this one's on another input; " +
			"'convcliff model' follows a whole model.")
	}
}

// settle words the request against what the case does, and returns the allocation that matches.
func (m *Message) settle(s subject, o *torch.Outcome) *Allocation {
	if !m.oom.Requested.Known() {
		return nil
	}
	i := matching(m.oom, o)
	if i < 0 {
		m.sayNoMatch(s)
		return nil
	}

	a := o.Allocations[i]
	m.say("The %s that the message asks for is the %s.", m.Requested, a.Name)
	switch {
	case m.oom.Recovered: // A warning names a workspace too.
	case m.call().Kind == paste.OtherCall:
		m.say("But the traceback ends in %s, so a tensor of the same size is likelier.", m.call().Name)
	case isCuDNNWorkspace(o, i):
		m.say("PyTorch does not report a cuDNN workspace that fails, but tries the next plan, " +
			"so another buffer of that size is likelier.")
	case m.oom.FitsAnySmallBuffer():
		m.say("That says little: the allocator asks for that much for any small buffer, so the GPU was full already.")
	}
	before := torch.AllocatedBefore(s.target.Rules, o.Allocations, i)
	if m.oom.Allocated.Is(before) {
		m.say("The %s already allocated agrees too.", m.oom.Allocated)
	}
	m.HeldBytes = m.held(before, s.target.Profile.ContextBytes)
	if m.HeldBytes > 0 {
		m.say("The message shows about %s in use besides this layer's buffers.", units.Bytes(m.HeldBytes))
	}
	switch {
	case m.assumed:
		m.say("It matches under PyTorch %s; %s is assumed, and --torch names yours.",
			Ranges(m.Releases), s.record.Target.Torch)
	case s.target.Spec.Torch == "" && len(m.Releases) > 0:
		m.say("It matches under PyTorch %s.", Ranges(m.Releases))
	}
	m.noteMatch(o.Native && a.Kind == torch.Workspace)
	return &Allocation{results.Allocation{Name: a.Name, Bytes: new(a.Bytes), Kind: a.Kind, NotAtPeak: !a.AtPeak},
		a.Arithmetic()}
}

// nearMiss looks for a type and a pass, which a printed layer does not tell, with which something matches.
func (m *Message) nearMiss(s subject) (flags, name string) {
	own := s.record.Case
	for _, pass := range []conv.Pass{own.Pass, conv.Train} {
		for _, dtype := range []conv.DType{own.DType, conv.FP16, conv.FP32, conv.BF16} {
			c := own
			c.Pass, c.DType = pass, dtype
			versions := matchingReleases(m.oom, c, s.target.Rules, false)
			if len(versions) == 0 || c.Validate() != nil {
				continue
			}
			env := s.target.Rules
			env.Release, _ = torch.Lookup(Likeliest(m.oom, versions))
			env.CuDNN = env.Release.CuDNN
			if dtype != own.DType {
				flags += " --dtype " + string(dtype)
			}
			if pass != own.Pass {
				flags += " --pass " + string(pass)
			}
			if s.target.Spec.Torch != "" && !slices.Contains(versions, s.record.Target.Torch) {
				flags += " --torch " + env.Release.Version
			}
			o := torch.Run(c, env, nil)
			return strings.TrimSpace(flags), o.Allocations[matching(m.oom, &o)].Name
		}
	}
	return "", ""
}
