//go:build linux && cgo

package dl

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

// dlerror belongs to the thread, so it is read before Go can change threads.
static void *open_library(const char *name, char **error) {
	void *handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
	if (!handle) *error = strdup(dlerror());
	return handle;
}

static const char *library_path(void *handle) {
	struct link_map *map;
	return dlinfo(handle, RTLD_DI_LINKMAP, &map) ? "" : map->l_name;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"
)

// Available reports whether this build can load libraries.
const Available = true

// A Library is a loaded shared library. It stays loaded until the process ends.
type Library struct{ handle unsafe.Pointer }

// Open loads a library by path, or by name through the system's search.
func Open(name string) (*Library, error) {
	cname := C.CString(name)
	defer C.free(unsafe.Pointer(cname))
	var message *C.char
	handle := C.open_library(cname, &message)
	if handle == nil {
		defer C.free(unsafe.Pointer(message))
		return nil, errors.New(C.GoString(message))
	}
	return &Library{handle}, nil
}

// Path returns the file that was really loaded.
func (l *Library) Path() string { return C.GoString(C.library_path(l.handle)) }

// Symbol returns the address of a symbol of the library or of one that it needs.
func (l *Library) Symbol(name string) (unsafe.Pointer, error) {
	cname := C.CString(name)
	defer C.free(unsafe.Pointer(cname))
	if address := C.dlsym(l.handle, cname); address != nil {
		return address, nil
	}
	return nil, fmt.Errorf("%s has no %s", l.Path(), name)
}
