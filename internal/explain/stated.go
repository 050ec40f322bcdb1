package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/paste"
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
func StatedIn(log *paste.Log) Stated {
	system := log.System
	s := Stated{CuDNN: system.CuDNN, CapacityBytes: system.TotalBytes, cards: len(system.GPUs)}
	s.isNotCUDA = system.NotCUDA || log.Has(paste.NotCUDA)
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

func near(a, b int64) bool { return max(a-b, b-a) < b/20 }

// Complete returns the target that flags give, with what they leave open taken from the text, and warnings of
// what could not be taken. A cuDNN that cannot plan here is left out.
func (s Stated) Complete(ctx context.Context, e *engine.Engine, given engine.Spec) (engine.Spec, []string, error) {
	spec, warnings := s.under(given)
	if spec.CuDNN != given.CuDNN {
		_, err := e.Open(ctx, spec)
		if bad, isBad := errors.AsType[*targets.Error](err); isBad && bad.Key == "cudnn" {
			warnings = append(warnings,
				fmt.Sprintf("the text's cuDNN, %s, is not used, so plans may differ from its own: %v", spec.CuDNN, bad.Err))
			spec.CuDNN = ""
		}
	}
	if given.Memory != 0 || max(s.CapacityBytes, s.AllowedBytes) < units.MiB {
		return spec, warnings, nil
	}

	// No cuDNN is loaded for a release that the request may yet change.
	byRules := spec
	byRules.CuDNN = targets.None
	target, err := e.Open(ctx, byRules)
	if err != nil {
		return spec, warnings, err
	}
	spec.Memory = s.CapacityBytes
	if s.AllowedBytes >= units.MiB {
		spec.Memory = s.AllowedBytes + target.Profile.ContextBytes // A fraction limits the allocator alone.
	}
	if given.Device == "" && s.CapacityBytes > 0 && !near(s.CapacityBytes, target.CapacityBytes) {
		warnings = append(warnings, fmt.Sprintf("the message's GPU has %s%s, but the plans are for %s; "+
			"name yours with --device", units.Bytes(s.CapacityBytes), likeProfiles(s.CapacityBytes), target.Device))
	}
	return spec, warnings, nil
}

// under is Complete without a look at this machine, and without the memory.
func (s Stated) under(given engine.Spec) (spec engine.Spec, warnings []string) {
	spec = given
	spec.Torch = cmp.Or(given.Torch, s.Torch)
	spec.Device = cmp.Or(given.Device, s.Device)
	if spec.Torch != torch.None {
		spec.Allocator = cmp.Or(given.Allocator, s.Allocator)
	}
	release, _ := torch.Lookup(spec.Torch)
	own, _ := torch.Lookup(s.Torch)
	// The text's cuDNN goes with its PyTorch. The one that a release ships is left open, so that another may stand in.
	isOwnRelease := s.Torch == "" || release == own
	isShipped := s.CuDNN == release.CuDNN && !release.Bare()
	if given.CuDNN == "" && isOwnRelease && !isShipped {
		spec.CuDNN = s.CuDNN
	}

	if given.Torch == "" && s.unknownTorch != "" {
		warnings = append(warnings, fmt.Sprintf("there are no rules for the text's PyTorch, %s; "+
			"name the nearest release with --torch", s.unknownTorch))
	}
	switch {
	case given.Device != "":
	case s.unknownCard != "":
		warnings = append(warnings, fmt.Sprintf("the text's card, %s, is not one built-in profile; "+
			"name it or the nearest with --device", s.unknownCard))
	case s.cards > 1:
		warnings = append(warnings, fmt.Sprintf("the text names %d models of card, and %s is taken; "+
			"--device names another", s.cards, s.Device))
	}
	return spec, warnings
}

// Doubts says what the text states that is neither in a completed target, nor overridden by the given one.
func (s Stated) Doubts(given, completed engine.Spec) (doubts []string) {
	if s.isNotCUDA {
		doubts = append(doubts, "the text is not from a CUDA device")
	}
	if given.Torch == "" && s.unknownTorch != "" {
		doubts = append(doubts, "there are no rules for the text's PyTorch")
	}
	if given.Device == "" && s.unknownCard != "" {
		doubts = append(doubts, "the plans are not for the text's card")
	}
	if wanted, _ := s.under(given); wanted.CuDNN != completed.CuDNN {
		doubts = append(doubts, fmt.Sprintf("the text's cuDNN, %s, did not plan", wanted.CuDNN))
	}
	return doubts
}

// takenInto names what a target has from the text, as in "PyTorch 2.2.2, the rtx-4090", or returns "".
func (s Stated) takenInto(spec engine.Spec) string {
	var parts []string
	if s.Torch != "" && s.Torch != torch.None && spec.Torch == s.Torch {
		parts = append(parts, "PyTorch "+s.Torch)
	}
	if s.CuDNN != "" && spec.CuDNN == s.CuDNN {
		parts = append(parts, "cuDNN "+s.CuDNN)
	}
	if s.Device != "" && spec.Device == s.Device {
		parts = append(parts, "the "+s.Device)
	}
	if s.Allocator != "" && spec.Allocator == s.Allocator {
		parts = append(parts, "the allocator "+s.Allocator)
	}
	return phrase.List(parts, len(parts))
}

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

// Or returns what one text states, with what it leaves open taken from another.
func (s Stated) Or(other Stated) Stated {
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
