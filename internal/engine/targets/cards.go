package targets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine/measure"
	"github.com/convcliff/convcliff/internal/host/cuda"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Names of real devices.
const (
	CPU      = "cpu"
	FirstGPU = "cuda:0"
	allGPUs  = "cuda:all"
)

// IsCUDA reports whether a device's name is meant for this machine's GPUs, and not for a profile.
func IsCUDA(device string) bool {
	device = strings.ToLower(device)
	return device == "cuda" || strings.HasPrefix(device, "cuda:")
}

// Ordinals reads "cuda:1", or several joined by "+" or ",". For "cuda:all" it returns nil.
func Ordinals(device string) ([]int, error) {
	device = strings.ToLower(device)
	switch device {
	case "cuda":
		return []int{0}, nil
	case allGPUs:
		return nil, nil
	}
	var ordinals []int
	for part := range strings.SplitSeq(strings.ReplaceAll(device, ",", "+"), "+") {
		n, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(part), "cuda:"), 10, 16)
		if err != nil {
			return nil, usererr.Errorf("%q names no GPU; write cuda:0, cuda:0,cuda:1 or cuda:all", phrase.Clip(device))
		}
		ordinals = append(ordinals, int(n))
	}
	return ordinals, nil
}

// A NoGPUError says what is missing, and what works without it.
type NoGPUError struct{ Err error }

func (e *NoGPUError) Error() string {
	return fmt.Sprintf("%v\nWithout one, convcliff still plans for a described GPU (--device %s; "+
		"`convcliff devices` lists them), rehearses your PyTorch on one (add --runner torch), "+
		"and runs a sweep on the CPU (--device cpu).",
		e.Err, devices.Default)
}

// A Pool is one or more of this machine's GPUs, all of one model.
type Pool struct {
	Profile devices.Profile
	Cards   []cuda.Device
	CUDA    int // the newest version that the driver supports
}

// String names the pool as a device: "cuda:0+cuda:1".
func (p Pool) String() string {
	names := each.Map(p.Cards, func(card cuda.Device) string { return fmt.Sprint("cuda:", card.Ordinal) })
	return strings.Join(names, "+")
}

func (r *Resolver) system(ctx context.Context) (measure.System, error) {
	if r.gpus.Devices == nil && r.gpusErr == nil {
		system, err := measure.List(ctx)
		if ctx.Err() != nil {
			return system, ctx.Err()
		}
		r.gpus, r.gpusErr = system, err
	}
	return r.gpus, r.gpusErr
}

// HasGPU reports whether there is a cuda:0. A driver that is at fault gets a warning, once.
func (r *Resolver) HasGPU(ctx context.Context) bool {
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && visible == "" {
		return false
	}
	known := r.gpusErr != nil
	_, err := r.system(ctx)
	if err != nil && !known && !errors.Is(err, cuda.ErrNoGPU) && ctx.Err() == nil {
		fmt.Fprintln(r.log, "warning: this machine's GPU is left out:", err)
	}
	return err == nil
}

// Pools groups the GPUs that the names stand for by model, in order of first appearance.
func (r *Resolver) Pools(ctx context.Context, names ...string) ([]Pool, error) {
	system, err := r.system(ctx)
	if errors.Is(err, cuda.ErrNoGPU) {
		return nil, &NoGPUError{err}
	} else if err != nil {
		return nil, err
	}
	var pools []Pool
	seen := map[int]bool{}
	for _, name := range names {
		ordinals, err := Ordinals(name)
		if err != nil {
			return nil, err
		}
		if ordinals == nil {
			ordinals = each.Map(system.Devices, func(card cuda.Device) int { return card.Ordinal })
		}
		for _, ordinal := range ordinals {
			if ordinal >= len(system.Devices) {
				return nil, noSuchGPU(ordinal, len(system.Devices))
			} else if seen[ordinal] {
				continue
			}
			card := system.Devices[ordinal]
			profile, err := profileOf(card, system.CUDA)
			if err != nil {
				return nil, err
			}
			i := slices.IndexFunc(pools,
				func(p Pool) bool { return p.Profile.Name == profile.Name && p.Profile.TotalBytes == profile.TotalBytes })
			if i < 0 {
				i, pools = len(pools), append(pools, Pool{Profile: profile, CUDA: system.CUDA})
			}
			pools[i].Cards, seen[ordinal] = append(pools[i].Cards, card), true
		}
	}
	return pools, nil
}

func noSuchGPU(ordinal, count int) error {
	text := fmt.Sprintf("there is no cuda:%d; the last GPU is cuda:%d", ordinal, count-1)
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		text += fmt.Sprintf(", since those of CUDA_VISIBLE_DEVICES=%s are numbered from 0", phrase.Clip(visible))
	}
	return usererr.Errorf("%s", text)
}

// Pool returns the GPUs of one name, which must be of one model.
func (r *Resolver) Pool(ctx context.Context, name string) (Pool, error) {
	pools, err := r.Pools(ctx, name)
	if err == nil && len(pools) > 1 {
		err = usererr.Errorf("%s mixes %s (%v) and %s (%v); name cards of one model",
			name, pools[0].Profile.Name, pools[0], pools[1].Profile.Name, pools[1])
	}
	if err != nil {
		return Pool{}, &Error{"device", err}
	}
	return pools[0], nil
}

// liveProfile finds a card of this machine by the name that its records have, for one with no built-in profile.
func (r *Resolver) liveProfile(ctx context.Context, name string) (devices.Profile, bool) {
	if r.HasGPU(ctx) {
		pools, _ := r.Pools(ctx, allGPUs) // The name is then reported as unknown.
		for _, pool := range pools {
			if pool.Profile.Called(name) {
				return pool.Profile, true
			}
		}
	}
	return devices.Profile{}, false
}

// profileOf describes a card from what the driver says of it.
func profileOf(card cuda.Device, driver int) (devices.Profile, error) {
	numbers := maps.Clone(card.Attributes)
	numbers["deviceVer"], numbers["totalGlobalMem"], numbers["driverVer"] = int64(card.Capability),
		card.TotalBytes, int64(driver)
	description := map[string]any{"deviceName": card.Name}
	for key, n := range numbers {
		description[key] = n
	}
	text, _ := json.Marshal(description) // Strings and numbers always encode.
	profile, err := devices.FromCuDNN(text)
	if known, is := devices.BuiltIn(profile.Name); is {
		profile.ContextBytes, profile.ContextSource = known.ContextBytes, known.ContextSource
	}
	return profile, err
}
