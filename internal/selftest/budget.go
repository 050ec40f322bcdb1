package selftest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
)

// The limits are a little under the five and nine minutes that users are promised, to end the workers and save.
const (
	quickLimit = 4*time.Minute + 40*time.Second
	fullLimit  = 8*time.Minute + 40*time.Second
)

func (s *suite) limit() time.Duration {
	if s.Full {
		return cmp.Or(s.Limit, fullLimit)
	}
	return cmp.Or(s.Limit, quickLimit)
}

// What a budget allows. The rates are far below any card's own: they bound a wait, and predict no time.
const (
	flopsPerSM     = 20e9 // a second
	bytesPerSecond = 50e9
	startTime      = 8 * time.Second // of one worker: cuDNN's, or a Python's
	// A call counts as hung after ten times its budget, and this for loading or compiling its kernels.
	loadingInCuDNN, loadingInPyTorch = 15 * time.Second, 45 * time.Second
)

// callTime is the budget for one call of a layer on a card with so many multiprocessors.
func callTime(layer conv.Case, sms int) time.Duration {
	return duration(layer.FLOPs()/(float64(sms)*flopsPerSM) + float64(layer.TensorBytes())/bytesPerSecond)
}

// fits reports whether a card has room for a layer's tensors, a workspace as large, and a gradient or a second result.
func fits(layer conv.Case, capacity int64) bool { return 3*layer.TensorBytes() <= capacity }

// A turn is a part as it will run on this machine.
type turn struct {
	part
	cases []conv.Case
	// tooLarge counts the part's cases that do not fit the card.
	tooLarge int
	// need is the part's budget. The time is shared in proportion to it.
	need time.Duration
	// lacks says why it cannot run here, or is "".
	lacks    string
	isSecond bool
}

func (s *suite) turnOf(ctx context.Context, p part) turn {
	t := turn{part: p, lacks: s.lacks(ctx, p.needs)}
	if t.lacks != "" {
		return t
	}
	t.need = time.Duration(p.starts) * startTime
	if p.layers != nil {
		t.cases = p.layers(ctx)
	}
	if all := len(t.cases); p.calls > 0 {
		t.cases = slices.DeleteFunc(t.cases, func(c conv.Case) bool { return !fits(c, s.live.CapacityBytes) })
		t.tooLarge = all - len(t.cases)
		t.lacks = phrase.Either(len(t.cases) == 0, "its layers are too large for this card", "")
	}
	for _, layer := range t.cases {
		t.need += p.each + time.Duration(p.calls)*callTime(layer, s.live.Profile.SMs)
	}
	return t
}

// firstShare returns the first turn's part of the time that is left. What it does not use goes to those after it.
func firstShare(queue []turn, left time.Duration) time.Duration {
	all := each.Sum(queue, func(t turn) time.Duration { return t.need })
	return time.Duration(float64(left) * float64(queue[0].need) / float64(max(all, 1)))
}
