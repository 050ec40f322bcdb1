package targets

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine/measure"
)

// Capture returns a live card's profile. With a cuDNN that runs on the card, it has
// the size of a context, and from 9.8 on that cuDNN's own description of the card.
// Without one it has what the driver says, and a warning goes to the log.
func (r *Resolver) Capture(ctx context.Context, device string) (devices.Profile, error) {
	pool, err := r.Pool(ctx, device)
	if err != nil {
		return devices.Profile{}, errors.Unwrap(err) // There is no key to name.
	}
	var runner *measure.Runner
	resolved, err := r.ResolveLive(ctx, pool, "", "")
	if err == nil {
		runner, err = measure.Start(ctx, pool.Cards[0].Ordinal, resolved.Library.Path, time.Minute)
	}
	if err != nil {
		if ctx.Err() == nil {
			fmt.Fprintln(r.log, "warning: the size of the CUDA context was not measured:", err)
		}
		return pool.Profile, ctx.Err()
	}
	defer runner.Close()
	profile := pool.Profile
	if own, err := devices.FromCuDNN(runner.Properties); err == nil {
		own.Name, own.ContextBytes, own.ContextSource = profile.Name, profile.ContextBytes, profile.ContextSource
		profile = own
	}
	if runner.ContextBytes > 0 && runner.ContextBytes < profile.TotalBytes {
		profile.ContextBytes = runner.ContextBytes
		profile.ContextSource = "measured with cuDNN " + runner.CuDNN + " loaded, and no PyTorch"
	}
	return profile, nil
}
