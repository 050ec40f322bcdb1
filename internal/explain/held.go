package explain

import (
	"context"
	"fmt"

	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// beside plans the subject's case in what is left of the GPU once something else holds so many bytes.
func (s subject) beside(ctx context.Context, held int64) (subject, error) {
	spec := s.target.Spec
	spec.Memory = max(s.record.Target.CapacityBytes-held, 1)
	return open(ctx, s.target.Engine(), s.record.Case, spec, nil)
}

// besideGiven is beside for a size that the user gave, which must leave some memory.
func (s subject) besideGiven(ctx context.Context, held int64) (subject, error) {
	usable := s.record.Target.CapacityBytes - s.target.Profile.ContextBytes
	if held >= usable {
		return s, usererr.Errorf("--held: %s leaves nothing of the %s that the GPU has beside its CUDA context",
			units.Bytes(held), units.Bytes(max(usable, 0)))
	}
	return s.beside(ctx, held)
}

// diagnoseBeside finds the cause for a case that was planned both alone and beside what is held.
func diagnoseBeside(alone, crowded subject, held int64) Diagnosis {
	d := Diagnose(crowded.record, crowded.target)
	if d.Trouble == TooLarge && alone.record.Status == results.OK {
		cause := fmt.Sprintf("The layer fits by itself, but not beside the %s that the rest of the program holds.",
			units.Bytes(held))
		return Diagnosis{Cause: cause, Trouble: Crowded}
	}
	return d
}

// held returns what the message shows in use besides the layer's own bytes: by the program,
// by cached pieces that PyTorch could not release, and by other processes.
func (m *Message) held(own, context int64) int64 {
	const noise = 64 * units.MiB // The message is rounded, and so is the context.
	o := m.reading.OOM
	if !o.Allocated.Known() {
		return 0
	}
	held := max(0, o.Allocated.Bytes()-own)
	if o.Capacity.Known() && o.Free.Known() && !o.Allowed.Known() && !o.Unrounded {
		held += max(0, o.Capacity.Bytes()-o.Free.Bytes()-o.Allocated.Bytes()-context)
	}
	if held < noise {
		return 0
	}
	return held
}
