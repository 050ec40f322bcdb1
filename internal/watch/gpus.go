package watch

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/nvml"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/timeline"
	"github.com/convcliff/convcliff/internal/usererr"
)

// choose returns the named GPUs, or else those that the program will see. It has read the memory of each once.
func choose(lib *nvml.Library, all []*nvml.Device, names []string, warn func(string)) ([]timeline.GPU, error) {
	var chosen []*nvml.Device
	if len(names) == 0 {
		chosen = visible(lib, all, warn)
	}
	for _, name := range names {
		name = strings.TrimSpace(name)
		if name == "all" {
			chosen = append(chosen, all...)
		} else if i := slices.IndexFunc(all, func(d *nvml.Device) bool { return strconv.Itoa(d.Index) == name }); i >= 0 {
			chosen = append(chosen, all[i])
		} else if d := byUUID(lib, all, name); d != nil {
			chosen = append(chosen, d)
		} else {
			have := each.Map(all, func(d *nvml.Device) string { return strconv.Itoa(d.Index) })
			return nil, usererr.Errorf("--gpu %q is no GPU here; give a UUID, or an index as nvidia-smi shows it (%s)",
				phrase.Clip(name), strings.Join(have, ", "))
		}
	}
	var gpus []timeline.GPU
	var unread []error
	for _, d := range each.Distinct(chosen, func(d *nvml.Device) string { return d.UUID }) {
		if _, _, err := d.Memory(); err != nil {
			unread = append(unread, err)
		} else {
			gpus = append(gpus, d)
		}
	}
	if len(gpus) == 0 || len(names) > 0 && len(unread) > 0 {
		return nil, fmt.Errorf("%w; for a MIG slice, give its UUID with --gpu", unread[0])
	}
	for _, err := range unread {
		warn(err.Error() + "; it is left out")
	}
	return gpus, nil
}

// visible applies CUDA_VISIBLE_DEVICES where it is sure to mean the same cards to NVML, and otherwise returns all.
func visible(lib *nvml.Library, all []*nvml.Device, warn func(string)) []*nvml.Device {
	list, set := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if !set {
		return all
	}
	// NVML counts in bus order. CUDA puts the fastest first, and only equal cards in bus order.
	sameOrder := os.Getenv("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" ||
		!slices.ContainsFunc(all, func(d *nvml.Device) bool { return d.Name != all[0].Name })
	var chosen []*nvml.Device
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if i, err := strconv.Atoi(name); err == nil && 0 <= i && i < len(all) {
			if !sameOrder {
				warn("these GPUs differ in model, so CUDA may number them otherwise than nvidia-smi; watching all (--gpu chooses)")
				return all
			}
			chosen = append(chosen, all[i])
		} else if d := byUUID(lib, all, name); d != nil {
			chosen = append(chosen, d)
		} else {
			break // As CUDA does, at the first entry that is no GPU.
		}
	}
	if chosen == nil {
		warn(fmt.Sprintf("CUDA_VISIBLE_DEVICES=%q shows the program no GPU; watching all", phrase.Clip(list)))
		return all
	}
	return chosen
}

// byUUID finds a card by a unique start of its UUID, or a MIG slice by the whole, or returns nil.
func byUUID(lib *nvml.Library, all []*nvml.Device, name string) *nvml.Device {
	matches := slices.DeleteFunc(slices.Clone(all), func(d *nvml.Device) bool { return !strings.HasPrefix(d.UUID, name) })
	if len(matches) == 1 && len(name) > len("GPU-") {
		return matches[0]
	}
	d, _ := lib.ByUUID(name) // The caller says that it is no GPU.
	return d
}
