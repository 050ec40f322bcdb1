package explain

import (
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/results"
)

// sayNoMatch reports a request that equals no allocation. It blames another operator only if the traceback does.
func (m *Message) sayNoMatch(s subject) {
	m.say("No allocation of this layer prints as the %s that the message asks for.", m.Requested)
	if len(m.Releases) > 0 {
		m.say("One does under PyTorch %s.", torch.Ranges(m.Releases))
		return
	}
	flags, name := m.nearMiss(s)
	switch call := m.reading.Call(); {
	case call.Kind == errlog.OtherCall: // A finding says so.
	case flags != "":
		m.say("With %s, the %s would.", flags, name)
	case call.Kind == errlog.ConvolutionCall:
		m.say("Yet it failed inside %s. So it is another layer's, or this one gets another input, "+
			"as when it is padded first. A file with all of print(model) is searched in every layer.", call.Name)
	default:
		m.say("The text does not tell whether it is another layer's or operator's, or this one's on another input; " +
			"'convcliff model' follows a whole model.")
	}
}

// describeMatch says which allocation of the case the request is, and returns it, or nil.
func (m *Message) describeMatch(s subject, o *torch.Outcome) *Allocation {
	if !m.reading.OOM.Requested.Known() {
		return nil
	}
	i := m.reading.OOM.Find(o)
	if i < 0 {
		m.sayNoMatch(s)
		return nil
	}

	a := o.Allocations[i]
	m.say("The %s that the message asks for is the %s.", m.Requested, a.Name)
	switch {
	case m.reading.OOM.Recovered: // A warning names a workspace too.
	case m.reading.Call().Kind == errlog.OtherCall:
		m.say("But the traceback ends in %s, so a tensor of the same size is likelier.", m.reading.Call().Name)
	case errlog.IsCuDNNWorkspace(o, i):
		m.say("PyTorch does not report a cuDNN workspace that fails, but tries the next plan, " +
			"so another buffer of that size is likelier.")
	case m.reading.OOM.FitsAnySmallBuffer():
		m.say(errlog.SmallRequest)
	}
	before := torch.AllocatedBefore(s.target.Rules, o.Allocations, i)
	if m.reading.OOM.Allocated.Is(before) {
		m.say("The %s already allocated agrees too.", m.reading.OOM.Allocated)
	}
	m.HeldBytes = m.held(before, s.target.Profile.ContextBytes)
	if m.HeldBytes > 0 {
		m.say("The message shows about %s in use besides this layer's buffers.", units.Bytes(m.HeldBytes))
	}
	switch {
	case m.request.ReleaseIsAssumed:
		m.say("It matches under PyTorch %s; %s is assumed, and --torch names yours.",
			torch.Ranges(m.Releases), s.record.Target.Torch)
	case s.target.Spec.Torch == "" && len(m.Releases) > 0:
		m.say("It matches under PyTorch %s.", torch.Ranges(m.Releases))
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
			versions := m.request.Releases.AskingFor(m.reading.OOM, c)
			if len(versions) == 0 || c.Validate() != nil {
				continue
			}
			likeliest := m.request.Releases.Target(m.reading.OOM.Likeliest(versions))
			if dtype != own.DType {
				flags += " --dtype " + string(dtype)
			}
			if pass != own.Pass {
				flags += " --pass " + string(pass)
			}
			if s.target.Spec.Torch != "" && !slices.Contains(versions, s.record.Target.Torch) {
				flags += " --torch " + likeliest.Torch
			}
			o := likeliest.ByRules(c)
			return strings.TrimSpace(flags), o.Allocations[m.reading.OOM.Find(&o)].Name
		}
	}
	return "", ""
}
