//go:build linux && cgo

package cuda

// #include "calls.h"
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"unsafe"

	"github.com/convcliff/convcliff/internal/host/dl"
)

// A Driver is the started CUDA driver.
type Driver struct {
	// Version is the newest CUDA that it supports: 12090 for 12.9.
	Version int
	table   *C.drv_table
}

// Open loads and starts the system's driver. Its error says what is missing.
func Open() (*Driver, error) {
	lib, err := dl.Open("libcuda.so.1")
	if err != nil {
		return nil, fmt.Errorf("%w: no NVIDIA driver was found (%w)", ErrNoGPU, err)
	}
	if _, err := lib.Symbol("convcliff_rehearsal"); err == nil {
		return nil, fmt.Errorf("%w: this process is part of a rehearsal", ErrNoGPU)
	}
	d := &Driver{table: new(C.drv_table)}
	slots := unsafe.Slice((*unsafe.Pointer)(unsafe.Pointer(d.table)), C.DRV_COUNT)
	for i := range slots {
		slots[i], _ = lib.Symbol(C.GoString(C.drv_name(C.int(i)))) // Calling a missing one is an error.
	}
	switch status := C.call_cuInit(d.table, 0); status {
	case 0:
		var version C.int
		err := d.check("read the driver's version", C.call_cuDriverGetVersion(d.table, &version))
		d.Version = int(version)
		return d, err
	case statusNoDevice:
		return nil, noDevice()
	case statusStub:
		return nil, fmt.Errorf("%w: %s is the CUDA toolkit's stub, not a driver", ErrNoGPU, lib.Path())
	case statusMismatch:
		return nil, fmt.Errorf("%s and the loaded NVIDIA driver differ in version; after an update, "+
			"the machine needs a restart", lib.Path())
	default:
		return nil, d.check("start "+lib.Path(), status)
	}
}

func noDevice() error {
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		return fmt.Errorf("%w: the NVIDIA driver shows none with CUDA_VISIBLE_DEVICES=%q", ErrNoGPU, visible)
	}
	return fmt.Errorf("%w: the NVIDIA driver shows none", ErrNoGPU)
}

func (d *Driver) check(action string, status C.drv_status) error {
	var name *C.char
	switch {
	case status == 0:
		return nil
	case status == statusOutOfMemory:
		return fmt.Errorf("CUDA cannot %s: %w", action, ErrOutOfMemory)
	case status == C.DRV_MISSING:
		return fmt.Errorf("CUDA cannot %s: this driver lacks the function", action)
	case C.call_cuGetErrorName(d.table, status, &name) == 0 && name != nil:
		return fmt.Errorf("CUDA cannot %s: %s", action, C.GoString(name))
	}
	return fmt.Errorf("CUDA cannot %s: error %d", action, status)
}

// Devices returns the visible GPUs, by ordinal. Finding none is an error.
func (d *Driver) Devices() ([]Device, error) {
	var count C.int
	if err := d.check("count the GPUs", C.call_cuDeviceGetCount(d.table, &count)); err != nil {
		return nil, err
	} else if count < 1 {
		return nil, noDevice()
	}
	devices := make([]Device, count)
	for i := range devices {
		var err error
		if devices[i], err = d.device(i); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

func (d *Driver) device(ordinal int) (Device, error) {
	var (
		id    C.drv_device
		name  [256]C.char
		uuid  C.drv_uuid
		total C.size_t
	)
	status := C.call_cuDeviceGet(d.table, &id, C.int(ordinal))
	status = cmp.Or(status, C.call_cuDeviceGetName(d.table, &name[0], C.int(len(name)-1), id),
		C.call_cuDeviceTotalMem_v2(d.table, &total, id))
	attribute := func(number uint32) int {
		var value C.int
		status = cmp.Or(status, C.call_cuDeviceGetAttribute(d.table, &value, C.drv_attribute(number), id))
		return int(value)
	}
	device := Device{
		Ordinal: ordinal, Name: C.GoString(&name[0]), TotalBytes: int64(total),
		Capability: 100*attribute(attributeMajor) + 10*attribute(attributeMinor), Attributes: map[string]int64{},
	}
	for key, number := range attributes {
		device.Attributes[key] = int64(attribute(number))
	}
	if C.call_cuDeviceGetUuid_v2(d.table, &uuid, id) == 0 {
		device.UUID = *(*[16]byte)(unsafe.Pointer(&uuid))
	}
	return device, d.check(fmt.Sprint("describe cuda:", ordinal), status)
}
