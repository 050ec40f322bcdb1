//go:build linux && cgo

package measure

import (
	"math/rand/v2"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine/reference"
	"github.com/convcliff/convcliff/internal/torch"
)

// Launches find their buffers by name, so this is what notices a name that the rules change or add.
func TestEveryStepFindsItsBuffers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	choices := [][]string{
		{"size", "9", "9x9", "1x1", "5x6x7", "300x300x200"}, {"kernel", "1", "2", "3"}, {"batch", "1", "3", "37"}, {"in_channels", "1", "4", "64"},
		{"out_channels", "4", "64"}, {"groups", "1", "4"}, {"dtype", "fp16", "fp32", "fp64"}, {"layout", "contiguous", "channels_last"},
		{"pass", "fwd", "dgrad", "wgrad", "train"}, {"padding", "0", "1", "same"}, {"padding_mode", "zeros", "zeros", "reflect", "replicate", "circular"},
		{"transposed", "false", "true"}, {"dims", "1", "2", "3"}, {"benchmark", "false", "true"},
	}
	plan := func(_ conv.Problem, rank int) (torch.Plan, torch.Answer) {
		if rank > 0 {
			return torch.Plan{}, torch.NoMore
		}
		return torch.Plan{Workspace: 4096}, torch.Found
	}
	checked, chunked := 0, 0
	for range 60_000 {
		c := conv.Default()
		for _, choice := range choices {
			if err := c.Set(choice[0], choice[1+random.IntN(len(choice)-1)]); err != nil {
				t.Fatal(err)
			}
		}
		if c = c.Normalize(); c.Validate() != nil {
			continue
		}
		release, _ := torch.Lookup([]string{"none", "1.13", "2.6", "2.10"}[random.IntN(4)])
		o := torch.Run(c, torch.Env{Release: release, DeviceVer: 800, SMs: 108, Capacity: torch.Unlimited}, plan)
		if o.Unsupported != "" {
			continue
		}
		found, err := launches(&c, &o)
		if err != nil || o.Native && len(found) > 0 {
			t.Fatalf("%v under %s: %d launches, %v", c, release.Version, len(found), err)
		}
		samples := make([]int64, len(o.Steps))
		for at, l := range found {
			samples[l.step] += l.repeats * l.problem.Batch
			for tensor, bytes := range reference.Bytes(l.problem) {
				if whole := l.problem.Batch == c.Batch; whole && o.Allocations[l.tensors[tensor]].Bytes != bytes || o.Allocations[at].Bytes != 4096 {
					t.Fatalf("%v under %s: the %s is taken for a tensor of %d bytes", c, release.Version, o.Allocations[l.tensors[tensor]].Name, bytes)
				}
			}
			if checked++; l.last {
				chunked++
			}
		}
		for _, n := range samples {
			if !o.Native && n != c.Batch {
				t.Fatalf("%v under %s: its steps cover %v samples", c, release.Version, samples)
			}
		}
	}
	if checked < 1000 || chunked == 0 {
		t.Errorf("only %d launches were checked, %d of them of a last chunk", checked, chunked)
	}
}
