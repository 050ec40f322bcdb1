package errlog

import (
	"slices"

	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/version"
)

// SmallRequest is the sentence that goes with a match for which [OOM.FitsAnySmallBuffer] holds.
const SmallRequest = "That says little: the allocator asks for that much for any small buffer, " +
	"so the GPU was full already."

// AsksFor reports whether the request is what the message would print for an allocation of a ledger's.
func (o OOM) AsksFor(a torch.Allocation) bool {
	bytes := a.Request()
	if o.Unrounded {
		bytes = a.Bytes / max(a.Count, 1)
	}
	return bytes > 0 && o.Requested.Is(bytes)
}

// FitsAnySmallBuffer reports whether the request is a segment that many sizes share, so that a match says little.
func (o OOM) FitsAnySmallBuffer() bool {
	return !o.Unrounded && o.Requested.Bytes() <= torch.Request(2*units.MiB)
}

// Find returns the index of the allocation that prints as the request, or -1.
// Of several it takes the one that fails, or else the last that PyTorch could report.
func (o OOM) Find(outcome *torch.Outcome) int {
	found := -1
	for i, a := range outcome.Allocations {
		switch {
		case !o.AsksFor(a):
		case outcome.OOM != nil && outcome.OOM.Index == i:
			return i
		case found < 0 || !IsCuDNNWorkspace(outcome, i):
			found = i
		}
	}
	return found
}

// IsCuDNNWorkspace reports whether allocation i is cuDNN's workspace, whose failure PyTorch does not report.
func IsCuDNNWorkspace(o *torch.Outcome, i int) bool {
	return !o.Native && o.Allocations[i].Kind == torch.Workspace
}

// Likeliest returns the newest of the releases that words its message so, or else the newest.
func (o OOM) Likeliest(releases []string) string {
	for _, v := range slices.Backward(releases) {
		if o.mayBeOf(v) {
			return v
		}
	}
	return releases[len(releases)-1]
}

// mayBeOf reports whether a release of PyTorch is thought to word the message so.
func (o OOM) mayBeOf(release string) bool {
	return version.Compare(release, o.From) >= 0 && (o.Before == "" || version.Compare(release, o.Before) < 0)
}
