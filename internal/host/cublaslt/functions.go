//go:build linux && cgo

package cublaslt

/*
#include <stdint.h>
#include "cublaslt.h"

#define LT_ENTRY(name) {#name, (void *)name},
static const struct { const char *name; void *function; } lt_table[] = {LT_FUNCTIONS(LT_ENTRY) {0}};

static const char *lt_name(int i) { return lt_table[i].name; }
static uintptr_t lt_address(int i) { return (uintptr_t)lt_table[i].function; }
static long *lt_start(int major) { lt_major = major; return &lt_made; }
*/
import "C"

import "unsafe"

// A Function is one of the stub's, in this process.
type Function struct {
	Name    string
	Address uint64
}

// Start has the stub in this process pass for the cuBLASLt of a major version of CUDA.
// It returns its functions, and its count of the handles that it has made.
func Start(cuda int) (functions []Function, made *int64) {
	for i := C.int(0); C.lt_name(i) != nil; i++ {
		functions = append(functions, Function{C.GoString(C.lt_name(i)), uint64(C.lt_address(i))})
	}
	return functions, (*int64)(unsafe.Pointer(C.lt_start(C.int(cuda))))
}
