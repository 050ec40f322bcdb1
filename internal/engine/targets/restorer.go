package targets

import (
	"context"
	"fmt"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/version"
)

// NeedsRestorer reports whether a cuDNN loses plans when it plans for a card. The engines that it
// loses start at Ampere.
func NeedsRestorer(card devices.Profile, cudnn string) bool {
	return version.LosesPlans(cudnn) && card.DeviceVer >= 800
}

// Restorer returns the library that gives the workspaces of the plans that a cuDNN loses, which it fetches if
// it may. That is the oldest from 9.12 on: later ones give the same workspaces, but lack some of the plans.
// Its Path is "" if none is needed or at hand, and the records that a lost plan may change then have a doubt.
func (r *Resolver) Restorer(ctx context.Context, card devices.Profile, cudnn string) (cudnnlib.Library, error) {
	var best cudnnlib.Library
	if !NeedsRestorer(card, cudnn) {
		return best, nil
	}
	if _, failed := r.tried[version.Restorer]; r.Install && !failed {
		if _, err := r.obtain(ctx, version.Restorer); ctx.Err() != nil {
			return best, ctx.Err()
		} else if err != nil {
			fmt.Fprintln(r.log, "warning:", err)
		}
	}
	libraries, err := r.installed()
	for _, lib := range libraries {
		if version.Compare(lib.Version, version.Restorer) >= 0 && card.Plannable(lib.Version) == nil &&
			(best.Path == "" || version.Compare(lib.Version, best.Version) < 0) {
			best = lib
		}
	}
	return best, err
}
