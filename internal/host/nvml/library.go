//go:build linux && cgo

package nvml

/*
#include <stdlib.h>
#include "calls.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/convcliff/convcliff/internal/host/dl"
)

// A Library is a started NVML.
type Library struct{ api *C.ml_api }

// OpenPath is Open for a library at a given path.
func OpenPath(path string) (*Library, error) {
	lib, err := dl.Open(path)
	if err != nil {
		return nil, fmt.Errorf("no NVIDIA driver was found (%w)", err)
	}
	l := &Library{new(C.ml_api)}
	slots := unsafe.Slice((*unsafe.Pointer)(unsafe.Pointer(l.api)), C.ML_COUNT)
	for i := range slots {
		slots[i], _ = lib.Symbol(C.GoString(C.ml_name(C.int(i)))) // Calling a missing one is an error.
	}
	switch status := C.call_nvmlInit_v2(l.api); status {
	case C.ML_SUCCESS:
		return l, nil
	case C.ML_DRIVER_NOT_LOADED:
		return nil, fmt.Errorf("the NVIDIA driver is not loaded, though %s is here", lib.Path())
	case C.ML_VERSION_MISMATCH:
		return nil, fmt.Errorf("%s and the loaded NVIDIA driver differ in version; after an update, "+
			"the machine needs a restart", lib.Path())
	default:
		return nil, l.check("start "+lib.Path(), status)
	}
}

// Close shuts NVML down. Its devices then return errors.
func (l *Library) Close() error { return l.check("shut down", C.call_nvmlShutdown(l.api)) }

func (l *Library) check(action string, status C.ml_status) error {
	switch {
	case status == C.ML_SUCCESS:
		return nil
	case status == C.ML_FUNCTION_NOT_FOUND || l.api.nvmlErrorString == nil:
		return fmt.Errorf("NVML cannot %s: this driver lacks the function", action)
	}
	return fmt.Errorf("NVML cannot %s: %s", action, C.GoString(C.call_nvmlErrorString(l.api, status)))
}

// text runs a call that fills a buffer.
func (l *Library) text(action string, call func(*C.char, C.uint) C.ml_status) (string, error) {
	var buffer [C.ML_TEXT_SIZE + 1]C.char
	if err := l.check(action, call(&buffer[0], C.ML_TEXT_SIZE)); err != nil {
		return "", err
	}
	return C.GoString(&buffer[0]), nil
}

// DriverVersion returns the driver's version, such as "570.86.15".
func (l *Library) DriverVersion() (string, error) {
	return l.text("read the driver's version", func(text *C.char, size C.uint) C.ml_status {
		return C.call_nvmlSystemGetDriverVersion(l.api, text, size)
	})
}

// Devices returns the GPUs that this process may open, in NVML's order. NVML
// ignores CUDA_VISIBLE_DEVICES. Finding none is an error.
func (l *Library) Devices() ([]*Device, error) {
	var count C.uint
	if err := l.check("count the GPUs", C.call_nvmlDeviceGetCount_v2(l.api, &count)); err != nil {
		return nil, err
	}
	var devices []*Device
	why := errors.New("the NVIDIA driver shows no GPU")
	for index := range count {
		var handle C.ml_device
		var d *Device
		err := l.check(fmt.Sprintf("open GPU %d", index), C.call_nvmlDeviceGetHandleByIndex_v2(l.api, index, &handle))
		if err == nil {
			d, err = l.device(handle)
		}
		if err != nil { // Schedulers deny a job the cards of other jobs.
			why = err
			continue
		}
		devices = append(devices, d)
	}
	if devices == nil {
		return nil, why
	}
	return devices, nil
}

func (l *Library) byUUID(uuid string) (*Device, error) {
	text := C.CString(uuid)
	defer C.free(unsafe.Pointer(text))
	var handle C.ml_device
	if err := l.check("find the GPU "+uuid, C.call_nvmlDeviceGetHandleByUUID(l.api, text, &handle)); err != nil {
		return nil, err
	}
	return l.device(handle)
}
