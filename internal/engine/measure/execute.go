//go:build linux && cgo

package measure

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/engine/reference"
	"github.com/convcliff/convcliff/internal/engine/timing"
	"github.com/convcliff/convcliff/internal/host/cuda"
	"github.com/convcliff/convcliff/internal/units"
)

// longMS is a time beside which launching does not count, and whose launches could fill the queue.
const longMS = 50

// endlessMS is a time beside which loading the kernels does not count either, and which is too long to spend twice.
const endlessMS = 20_000

// A refusal is an error of cuDNN's that left the context good.
type refusal struct{ error }

// alloc reports false if the card has no room.
func (c *card) alloc(bytes int64) (cuda.Address, bool, error) {
	address, err := c.Alloc(bytes)
	// An absurd size is an invalid value to the driver.
	if errors.Is(err, cuda.ErrOutOfMemory) || err != nil && bytes > c.totalBytes {
		return 0, false, c.Wait()
	}
	return address, err == nil, err
}

// try runs a plan with only its own tensors allocated.
func (c *card) try(a attempt) (t Trial, err error) {
	var buffers [4]cuda.Address
	defer func() {
		for _, address := range buffers {
			err = cmp.Or(err, c.Free(address))
		}
	}()
	sizes := reference.Bytes(a.Problem)
	for i, bytes := range slices.Concat(sizes[:], []int64{a.Plan.Workspace}) {
		var fits bool
		if buffers[i], fits, err = c.alloc(bytes); !fits {
			return Trial{Reason: fmt.Sprintf("its workspace of %s does not fit", units.Bytes(a.Plan.Workspace))}, err
		}
	}
	return c.execute(a, [3]cuda.Address(buffers[:3]), buffers[3])
}

// execute fills the operands, then runs, times and perhaps verifies a plan. If
// cuDNN refuses it, the trial says why. After an error the context is lost.
func (c *card) execute(a attempt, tensors [3]cuda.Address, workspace cuda.Address) (Trial, error) {
	c.say("running %s for %s", a.Plan.Name, a.Problem.Pass)
	kernel, err := c.cudnn.Prepare(a.Problem, a.Plan)
	if err != nil {
		return Trial{Reason: err.Error()}, c.Wait()
	}
	defer kernel.Close()
	if c.patterns[a.Problem.DType] == nil {
		c.patterns[a.Problem.DType] = reference.NewPatterns(a.Problem.DType)
	}
	patterns, result := c.patterns[a.Problem.DType], reference.Result(a.Problem.Pass)
	for t, bytes := range reference.Bytes(a.Problem) {
		if reference.Tensor(t) == result {
			err = cmp.Or(err, c.Set(tensors[t], bytes, 0xff)) // NaN in every type, so that an unwritten result shows.
		} else {
			err = cmp.Or(err, c.Fill(tensors[t], bytes, patterns[t].Bytes))
		}
	}
	if err != nil {
		return Trial{}, err
	}

	buffers := cudnn.Buffers{X: uintptr(tensors[reference.X]), W: uintptr(tensors[reference.W]),
		Y: uintptr(tensors[reference.Y]), Workspace: uintptr(workspace)}
	var t Trial
	t.Series, err = c.time(a, func() error {
		for range a.Repeats {
			if err := kernel.Run(buffers); err != nil {
				return refusal{err}
			}
		}
		return nil
	})
	if refused, ok := errors.AsType[refusal](err); ok {
		return Trial{Reason: refused.Error()}, nil
	}
	if err == nil && a.Verify {
		t.Check, err = reference.Verify(a.Problem, patterns, a.Plan.FFT || a.Plan.Winograd ||
			a.Plan.ReducedPrecision, func(into []byte, offset int64) error {
			c.alive()
			return c.Read(into, tensors[result]+cuda.Address(offset))
		})
	}
	return t, err
}

// time takes the first call apart, which loads the kernels and is the warm-up, and then samples with L2 cleared.
func (c *card) time(a attempt, launch func() error) (timing.Series, error) {
	first, _, err := c.Span(false, launch)
	if err != nil {
		return timing.Series{}, err
	}
	c.monitor.NoteMemory()
	c.alive()
	if first >= endlessMS && first >= a.TimeLimit.Seconds()*1000 {
		c.monitor.NoteConditions()
		return timing.Series{SamplesMS: []float64{first}, FirstCallMS: first, Stopped: timing.TimeLimit}, nil
	}
	canHold, latest := true, 0.0
	series, err := timing.Sample(a.TimeLimit, func() (float64, error) {
		for {
			if err := cmp.Or(c.Set(c.flush, c.flushBytes, 0), c.Wait()); err != nil {
				return 0, err
			}
			hold := canHold && latest < longMS
			ms, held, err := c.Span(hold, launch)
			if c.alive() {
				c.monitor.NoteConditions()
			}
			if latest = ms; err != nil || held == hold {
				return ms, err
			}
			canHold = false // That sample may hold the wait, so it is taken again.
		}
	})
	c.monitor.NoteConditions()
	series.FirstCallMS = first
	return series, err
}
