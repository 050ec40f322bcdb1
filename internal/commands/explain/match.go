package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/commands/paste"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// A Message is what a pasted error comes to.
type Message struct {
	// Requested is as printed, such as "110.16 GiB", or "" if the error names no size.
	Requested results.Text `json:"requested"`
	// Releases lists each PyTorch under which an allocation prints as the request.
	Releases []string `json:"releases"`
	// HeldBytes is what the message shows on the GPU besides this layer's buffers.
	HeldBytes int64 `json:"held_bytes"`
	// Text says in sentences what matches, or that nothing does.
	Text string `json:"text"`

	oom      paste.OOM
	assumed  bool // the release was chosen to suit the message
	warnings []string
}

// matching returns the index of the allocation that prints as a message's request, or -1.
// Of several it takes the one that fails, or else the last that PyTorch could report.
func matching(m paste.OOM, o *torch.Outcome) int {
	found := -1
	for i, a := range o.Allocations {
		bytes := a.Request()
		if m.Unrounded {
			bytes = a.Bytes / max(a.Count, 1)
		}
		switch {
		case bytes == 0 || !m.Requested.Is(bytes):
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

// readMessages chooses among a question's messages, and completes its target from that one.
func readMessages(ctx context.Context, b *engine.Engine, q *Question) (*Message, error) {
	// The rules alone tell what matches, so no cuDNN is loaded for a release that may not be kept.
	probe := q.Target
	probe.CuDNN = cmp.Or(probe.CuDNN, "none")
	target, err := b.Open(ctx, probe)
	if err != nil {
		return nil, err
	}
	m := &Message{oom: q.Messages[0], Releases: []string{}}
	for _, oom := range q.Messages {
		if versions := matchingReleases(oom, q.Case, target.Rules, q.Target.CuDNN != ""); len(versions) > 0 {
			m.oom, m.Releases = oom, versions
			break
		}
	}
	m.Requested = results.Text(m.oom.Requested.String())
	if len(q.Messages) > 1 {
		m.warn("the text has %d different requests; that of %s is explained", len(q.Messages), m.Requested)
	}
	if capacity := cmp.Or(m.oom.Allowed, m.oom.Capacity).Bytes(); q.Target.Memory == 0 &&
		q.Record == nil && capacity >= units.MiB {
		q.Target.Memory = capacity
		if m.oom.Allowed.Known() {
			q.Target.Memory += target.Profile.ContextBytes // A fraction limits the allocator alone.
		}
		if total := m.oom.Capacity.Bytes(); q.Target.Device == "" && total > 0 && !near(total, target.CapacityBytes) {
			m.warn("the message's GPU has %s%s, but the plans are for %s; name yours with --device",
				m.oom.Capacity, likeProfiles(total), target.Device)
		}
	}
	if o := target.ByRules(q.Case); q.Target.Torch == "" && len(m.Releases) > 0 && matching(m.oom, &o) < 0 {
		q.Target.Torch, m.assumed = likeliest(m.oom, m.Releases), true
	}
	return m, nil
}

func (m *Message) warn(format string, args ...any) {
	m.warnings = append(m.warnings, fmt.Sprintf(format, args...))
}

func near(a, b int64) bool { return max(a-b, b-a) < b/50 }

func likeProfiles(total int64) string {
	var names []string
	for _, p := range devices.All() {
		if max(total-p.TotalBytes, p.TotalBytes-total) < p.TotalBytes/200 {
			names = append(names, p.Name)
		}
	}
	if names == nil {
		return ""
	}
	return ", like " + strings.Join(names, " or ")
}

// likeliest returns the newest of the versions that words its message so, or else the newest.
func likeliest(m paste.OOM, versions []string) string {
	for _, v := range slices.Backward(versions) {
		if version.Compare(v, m.From) >= 0 && (m.Before == "" || version.Compare(v, m.Before) < 0) {
			return v
		}
	}
	return versions[len(versions)-1]
}

// settle words the message against what the case does, and returns the allocation that matches.
func (m *Message) settle(s subject, o *torch.Outcome) *Allocation {
	var text []string
	say := func(format string, args ...any) { text = append(text, fmt.Sprintf(format, args...)) }
	defer func() { m.Text = strings.TrimSpace(strings.Join(append(text, m.oom.Note), " ")) }()
	if !m.oom.Requested.Known() {
		return nil
	}
	i := matching(m.oom, o)
	if i < 0 {
		say("No allocation of this layer prints as the %s that the message asks for.", m.Requested)
		if len(m.Releases) > 0 {
			say("One does under PyTorch %s.", Ranges(m.Releases))
		} else if flags, name := m.nearMiss(s); flags != "" {
			say("With %s, the %s would.", flags, name)
		} else {
			say("The request came from something else, such as attention or another layer; " +
				"'convcliff model' follows a whole model.")
		}
		return nil
	}

	a := o.Allocations[i]
	say("The %s that the message asks for is the %s.", m.Requested, a.Name)
	switch smallest := torch.Request(2 * units.MiB); {
	case isCuDNNWorkspace(o, i):
		say("PyTorch does not report a cuDNN workspace that fails, but tries the next plan, " +
			"so another buffer of that size is likelier.")
	case !m.oom.Unrounded && a.Request() <= smallest:
		say("That says little: the allocator asks for that much for any small buffer, so the GPU was full already.")
	}
	before := torch.AllocatedBefore(s.target.Rules, o.Allocations, i)
	if m.oom.Allocated.Is(before) {
		say("The %s already allocated agrees too.", m.oom.Allocated)
	}
	m.HeldBytes = m.held(before, s.target.Profile.ContextBytes)
	if m.HeldBytes > 0 {
		say("Something else holds about %s of the GPU.", units.Bytes(m.HeldBytes))
	}
	switch {
	case m.assumed:
		say("It matches under PyTorch %s; %s is assumed, and --torch names yours.", Ranges(m.Releases), s.record.Target.Torch)
	case s.target.Spec.Torch == "" && len(m.Releases) > 0:
		say("It matches under PyTorch %s.", Ranges(m.Releases))
	}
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
			env.Release, _ = torch.Lookup(likeliest(m.oom, versions))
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
