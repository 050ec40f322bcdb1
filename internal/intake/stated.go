package intake

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/units"
)

// Stated is what pasted text or a program's log says of the target. Whatever it does not say is zero.
type Stated struct {
	// Torch, CuDNN, Device and Allocator are values that their flags take.
	Torch, CuDNN, Device, Allocator string
	// CapacityBytes is the card's memory, and AllowedBytes what a memory fraction leaves to the allocator.
	CapacityBytes, AllowedBytes int64

	// unknownTorch and unknownCard are named by the text, but cannot be planned for.
	unknownTorch, unknownCard string
	cards                     int
	isNotCUDA                 bool
}

// StatedIn returns what an error log says of the target.
func StatedIn(log *errlog.Log) Stated {
	system := log.System
	s := Stated{CuDNN: system.CuDNN, CapacityBytes: system.TotalBytes, cards: len(system.GPUs)}
	s.isNotCUDA = system.NotCUDA || log.Has(errlog.NotCUDA)
	if len(log.OOMs) > 0 {
		s.CapacityBytes = cmp.Or(log.OOMs[0].Capacity.Bytes(), s.CapacityBytes)
		s.AllowedBytes = log.OOMs[0].Allowed.Bytes()
	}
	if _, err := torch.Lookup(system.Torch); err == nil {
		s.Torch = system.Torch
	} else {
		s.unknownTorch = system.Torch
	}
	if system.Async {
		s.Allocator = "backend:cudaMallocAsync"
	}
	s.Device = cardAmong(system.GPUs, s.CapacityBytes)
	if s.Device == "" && s.cards > 0 {
		s.unknownCard = system.GPUs[0]
	}
	return s
}

// statedInProgram returns what a program's log says of the target.
func statedInProgram(log *logs.Log) Stated {
	s := Stated{Torch: log.Torch, CuDNN: log.CuDNN, Device: log.Device}
	if log.CuDNNIsOff {
		s.CuDNN = targets.Off
	}
	return s
}

// cardAmong returns the built-in profile of the first card that has so much memory, or else of the first card, or "".
func cardAmong(gpus []string, totalBytes int64) string {
	for _, gpu := range gpus {
		p, err := devices.Load(devices.NameOf(gpu, totalBytes))
		if err == nil && p.Path == "" && near(totalBytes, p.TotalBytes) {
			return p.Name
		}
	}
	if len(gpus) == 0 {
		return ""
	}
	p, err := devices.Load(gpus[0])
	if err != nil || p.Path != "" {
		return ""
	}
	return p.Name
}

func near(a, b int64) bool { return units.Distance(a, b) < b/20 }

// Card returns the built-in profile of the text's card, or else its name in the text, or "".
func (s Stated) Card() string { return cmp.Or(s.Device, s.unknownCard) }

// CompleteTarget takes what the flags leave open of the target from the text, and notes what could not be taken.
// A cuDNN that cannot plan here is left out.
func (r *Request) CompleteTarget(ctx context.Context, e *engine.Engine) error {
	s, given := r.Stated, r.Target
	r.takeStated()
	if r.Target.CuDNN != given.CuDNN {
		_, err := e.Open(ctx, r.Target)
		if bad, isBad := errors.AsType[*targets.Error](err); isBad && bad.Key == "cudnn" {
			r.warn("the text's cuDNN, %s, is not used, so plans may differ from its own: %v", r.Target.CuDNN, bad.Err)
			r.doubt("the text's cuDNN, %s, did not plan", r.Target.CuDNN)
			r.Target.CuDNN = ""
		}
	}
	if given.Memory != 0 || max(s.CapacityBytes, s.AllowedBytes) < units.MiB {
		return nil
	}

	// No cuDNN is loaded for a release that the request may yet change.
	byRules := r.Target
	byRules.CuDNN = targets.None
	target, err := e.Open(ctx, byRules)
	if err != nil {
		return err
	}
	r.Target.Memory = s.CapacityBytes
	if s.AllowedBytes >= units.MiB {
		r.Target.Memory = s.AllowedBytes + target.Profile.ContextBytes // A fraction limits the allocator alone.
	}
	if given.Device == "" && s.CapacityBytes > 0 && !near(s.CapacityBytes, target.CapacityBytes) {
		r.warn("the message's GPU has %s%s, but the plans are for %s; name yours with --device",
			units.Bytes(s.CapacityBytes), likeProfiles(s.CapacityBytes), target.Device)
	}
	return nil
}

// takeStated is the part of CompleteTarget that needs no look at this machine. It leaves out the memory.
func (r *Request) takeStated() {
	s, given := r.Stated, r.Target
	r.Target.Torch, r.Target.Device = cmp.Or(given.Torch, s.Torch), cmp.Or(given.Device, s.Device)
	if r.Target.Torch != torch.None {
		r.Target.Allocator = cmp.Or(given.Allocator, s.Allocator)
	}
	release, _ := torch.Lookup(r.Target.Torch)
	own, _ := torch.Lookup(s.Torch)
	// The text's cuDNN goes with its PyTorch. The one that a release ships is left open, to allow a substitute.
	isOwnRelease := s.Torch == "" || release == own
	isShipped := s.CuDNN == release.CuDNN && !release.Bare()
	if given.CuDNN == "" && isOwnRelease && !isShipped {
		r.Target.CuDNN = s.CuDNN
	}

	if s.isNotCUDA {
		r.doubt("the text is not from a CUDA device")
	}
	if given.Torch == "" && s.unknownTorch != "" {
		r.warn("there are no rules for the text's PyTorch, %s; name the nearest release with --torch", s.unknownTorch)
		r.doubt("there are no rules for the text's PyTorch")
	}
	switch {
	case given.Device != "":
	case s.unknownCard != "":
		r.warn("the text's card, %s, is not one built-in profile; name it or the nearest with --device", s.unknownCard)
		r.doubt("the plans are not for the text's card")
	case s.cards > 1:
		r.warn("the text names %d models of card, and %s is taken; --device names another", s.cards, s.Device)
	}
}

// TakenFromText names what the target has from the text, as in "PyTorch 2.2.2, the rtx-4090", or returns "".
func (r *Request) TakenFromText() string {
	s, spec := r.Stated, r.Target
	var parts []string
	for _, key := range [][3]string{{"PyTorch ", s.Torch, spec.Torch}, {"cuDNN ", s.CuDNN, spec.CuDNN},
		{"the ", s.Device, spec.Device}, {"the allocator ", s.Allocator, spec.Allocator}} {
		if name, stated, taken := key[0], key[1], key[2]; stated != "" && stated != torch.None && stated == taken {
			parts = append(parts, name+stated)
		}
	}
	return strings.Join(parts, ", ")
}

func likeProfiles(total int64) string {
	like := each.Keep(devices.All(), func(p devices.Profile) bool {
		return units.Distance(total, p.TotalBytes) < p.TotalBytes/200
	})
	names := each.Map(like, func(p devices.Profile) string { return p.Name })
	return phrase.Either(like == nil, "", ", like "+strings.Join(names, " or "))
}

// or returns what one text states, with what it leaves open taken from another.
func (s Stated) or(other Stated) Stated {
	if s.Torch == "" && s.unknownTorch == "" {
		s.Torch, s.unknownTorch = other.Torch, other.unknownTorch
	}
	if s.Device == "" && s.unknownCard == "" {
		s.Device, s.unknownCard, s.cards = other.Device, other.unknownCard, other.cards
	}
	if s.CapacityBytes == 0 {
		s.CapacityBytes, s.AllowedBytes = other.CapacityBytes, other.AllowedBytes
	}
	s.isNotCUDA = s.isNotCUDA || other.isNotCUDA
	s.CuDNN, s.Allocator = cmp.Or(s.CuDNN, other.CuDNN), cmp.Or(s.Allocator, other.Allocator)
	return s
}
