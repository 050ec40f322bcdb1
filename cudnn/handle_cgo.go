//go:build linux && cgo

package cudnn

// #include "live.h"
import "C"

import "unsafe"

// A handle is a cudnnHandle_t, and the functions that take one.
type handle struct {
	api   *backend
	table *C.dnn_live
	self  C.dnn_handle
}

func (l *Library) newHandle(stream uintptr) (*handle, error) {
	h := &handle{api: l.api, table: new(C.dnn_live)}
	slots := unsafe.Slice((*unsafe.Pointer)(unsafe.Pointer(h.table)), C.DNN_LIVE_COUNT)
	for i := range slots {
		var err error
		if slots[i], err = l.lib.Symbol(C.GoString(C.dnn_live_name(C.int(i)))); err != nil {
			return nil, err
		}
	}
	var self C.dnn_handle
	if err := h.check("start cuDNN on the GPU", C.call_cudnnCreate(h.table, &self)); err != nil {
		return nil, err
	}
	h.self = self
	if err := h.check("give cuDNN its stream", C.call_cudnnSetStream(h.table, h.self, C.dnn_stream(stream))); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *handle) check(action string, s C.dnn_status) error { return h.api.check(action, status(s)) }

func (h *handle) address() uintptr { return uintptr(h.self) }

func (h *handle) close() { C.call_cudnnDestroy(h.table, h.self) }

func (h *handle) execute(plan, pack descriptor) status {
	return status(C.call_cudnnBackendExecute(h.table, h.self, C.dnn_descriptor(plan), C.dnn_descriptor(pack)))
}
