//go:build linux && cgo

package nvml

// #include "calls.h"
import "C"

import (
	"cmp"
	"fmt"

	"github.com/convcliff/convcliff/internal/each"
)

type handles struct {
	lib *Library
	// card is self, except for a MIG slice, whose clocks are its card's.
	self, card C.ml_device
	// oldMemory is set where the driver, before 510, has only the first form of the memory query.
	oldMemory bool
}

func (l *Library) device(handle C.ml_device) (*Device, error) {
	d := &Device{handles: handles{lib: l, self: handle, card: handle}}
	var card C.ml_device
	if C.call_nvmlDeviceGetDeviceHandleFromMigDeviceHandle(l.api, handle, &card) == C.ML_SUCCESS {
		d.card = card
	}
	var index C.uint
	indexErr := l.check("read a GPU's index", C.call_nvmlDeviceGetIndex(l.api, d.card, &index))
	name, nameErr := l.text("read a GPU's name", func(text *C.char, size C.uint) C.ml_status {
		return C.call_nvmlDeviceGetName(l.api, handle, text, size)
	})
	uuid, uuidErr := l.text("read a GPU's UUID", func(text *C.char, size C.uint) C.ml_status {
		return C.call_nvmlDeviceGetUUID(l.api, handle, text, size)
	})
	if err := cmp.Or(indexErr, nameErr, uuidErr); err != nil {
		return nil, err
	}
	d.Index, d.Name, d.UUID = int(index), name, uuid
	d.oldMemory = C.call_nvmlDeviceGetMemoryInfo_v2(l.api, handle,
		&C.ml_memory_v2{version: C.ML_MEMORY_V2}) == C.ML_FUNCTION_NOT_FOUND
	return d, nil
}

func (d *Device) check(what string, status C.ml_status) error {
	if status == C.ML_SUCCESS {
		return nil
	}
	return d.lib.check(fmt.Sprintf("read the %s of GPU %d", what, d.Index), status)
}

// Memory returns what all processes have on the device, as nvidia-smi shows it,
// and the most that they can have. Neither counts what the driver keeps for itself.
func (d *Device) Memory() (usedBytes, totalBytes int64, err error) {
	if d.oldMemory {
		var m C.ml_memory
		err = d.check("memory", C.call_nvmlDeviceGetMemoryInfo(d.lib.api, d.self, &m))
		return int64(m.used), int64(m.total), err
	}
	m := C.ml_memory_v2{version: C.ML_MEMORY_V2}
	err = d.check("memory", C.call_nvmlDeviceGetMemoryInfo_v2(d.lib.api, d.self, &m))
	return int64(m.used), int64(m.total - m.reserved), err
}

// Clocks returns the card's clocks now.
func (d *Device) Clocks() (Clocks, error) {
	var sm, most, memory C.uint
	status := cmp.Or(
		C.call_nvmlDeviceGetClockInfo(d.lib.api, d.card, C.ML_CLOCK_SM, &sm),
		C.call_nvmlDeviceGetMaxClockInfo(d.lib.api, d.card, C.ML_CLOCK_SM, &most),
		C.call_nvmlDeviceGetClockInfo(d.lib.api, d.card, C.ML_CLOCK_MEMORY, &memory))
	return Clocks{int(sm), int(most), int(memory)}, d.check("clocks", status)
}

var reasons = []struct {
	bit  C.ulonglong
	name string
}{
	{C.ML_REASON_APPLICATION_CLOCKS, "clock_setting"},
	{C.ML_REASON_POWER_CAP, "power_cap"},
	{C.ML_REASON_HARDWARE, "hardware_slowdown"},
	{C.ML_REASON_SYNC_BOOST, "sync_boost"},
	{C.ML_REASON_THERMAL, "thermal"},
	{C.ML_REASON_HARDWARE_THERMAL, "hardware_thermal"},
	{C.ML_REASON_POWER_BRAKE, "power_brake"},
}

// Throttling names what holds the card's clocks down now, such as "power_cap"
// and "thermal", in a fixed order. Being idle is not among them.
func (d *Device) Throttling() ([]string, error) {
	var bits C.ulonglong
	status := C.call_nvmlDeviceGetCurrentClocksEventReasons(d.lib.api, d.card, &bits)
	if status == C.ML_FUNCTION_NOT_FOUND { // Its name before driver 535.
		status = C.call_nvmlDeviceGetCurrentClocksThrottleReasons(d.lib.api, d.card, &bits)
	}
	var names []string
	for _, reason := range reasons {
		if bits&reason.bit != 0 {
			names = append(names, reason.name)
		}
	}
	return names, d.check("throttling", status)
}

// processes lists those that have a CUDA context on the device, by the host's PIDs, which a container does not share.
func (d *Device) processes() ([]int, error) {
	var list []C.ml_process
	count, status := C.uint(0), C.ml_status(C.ML_INSUFFICIENT_SIZE)
	for try := 0; try < 4 && status == C.ML_INSUFFICIENT_SIZE; try++ {
		count += 16 // More may start meanwhile.
		list = make([]C.ml_process, count)
		status = C.call_nvmlDeviceGetComputeRunningProcesses(d.lib.api, d.self, &count, &list[0])
	}
	if err := d.check("processes", status); err != nil {
		return nil, err
	}
	return each.Map(list[:min(int(count), len(list))], func(p C.ml_process) int { return int(p.pid) }), nil
}
