//go:build linux && cgo

package cudnn

/*
#cgo noescape create
#cgo nocallback create
#cgo noescape set
#cgo nocallback set
#cgo noescape get
#cgo nocallback get
#cgo noescape last_error
#cgo nocallback last_error
#include "backend.h"

static size_t number(uintptr_t f) { return ((cudnnGetVersion_fn)f)(); }
static const char *text(uintptr_t f, int status) { return ((cudnnGetErrorString_fn)f)(status); }
static void last_error(uintptr_t f, char *text, size_t room) { ((cudnnGetLastErrorString_fn)f)(text, room); }
static int create(uintptr_t f, int type, uintptr_t *d) { return ((cudnnBackendCreateDescriptor_fn)f)(type, d); }
static int destroy(uintptr_t f, uintptr_t d) { return ((cudnnBackendDestroyDescriptor_fn)f)(d); }
static int finalize(uintptr_t f, uintptr_t d) { return ((cudnnBackendFinalize_fn)f)(d); }
// Values are char *, or cgo would search the whole Go object around them for pointers.
static int set(uintptr_t f, uintptr_t d, int name, int type, int64_t n, char *values) {
	return ((cudnnBackendSetAttribute_fn)f)(d, name, type, n, values);
}
static int get(uintptr_t f, uintptr_t d, int name, int type, int64_t room, int64_t *n, char *values) {
	return ((cudnnBackendGetAttribute_fn)f)(d, name, type, room, n, values);
}
*/
import "C"

import (
	"bytes"
	"unsafe"
)

func (b *backend) version() int     { return int(C.number(C.uintptr_t(b.getVersion))) }
func (b *backend) cudaVersion() int { return int(C.number(C.uintptr_t(b.getCudartVersion))) }

func (b *backend) statusText(s status) string {
	return C.GoString(C.text(C.uintptr_t(b.getErrorString), C.int(s)))
}

// lastError returns, in at most room's length, what cuDNN has noted of failures on this thread since it was last asked.
func (b *backend) lastError(room []byte) []byte {
	if b.getLastErrorString == 0 {
		return nil
	}
	C.last_error(C.uintptr_t(b.getLastErrorString), (*C.char)(unsafe.Pointer(&room[0])), C.size_t(len(room)))
	text, _, _ := bytes.Cut(room, []byte{0})
	return text
}

func (b *backend) create(t descriptorType) (descriptor, status) {
	var d C.uintptr_t
	s := C.create(C.uintptr_t(b.createDescriptor), C.int(t), &d)
	return descriptor(d), status(s)
}

func (b *backend) destroy(d descriptor) { C.destroy(C.uintptr_t(b.destroyDescriptor), C.uintptr_t(d)) }

func (b *backend) finalize(d descriptor) status {
	return status(C.finalize(C.uintptr_t(b.finalizeDescriptor), C.uintptr_t(d)))
}

func (b *backend) set(d descriptor, name attribute, t valueType, n int, values unsafe.Pointer) status {
	return status(C.set(C.uintptr_t(b.setAttribute), C.uintptr_t(d), C.int(name),
		C.int(t), C.int64_t(n), (*C.char)(values)))
}

func (b *backend) get(d descriptor, name attribute, t valueType, room int, values unsafe.Pointer) (int, status) {
	var n C.int64_t
	s := C.get(C.uintptr_t(b.getAttribute), C.uintptr_t(d), C.int(name), C.int(t), C.int64_t(room), &n, (*C.char)(values))
	return int(n), status(s)
}
