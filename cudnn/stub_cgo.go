//go:build linux && cgo

package cudnn

/*
#include <stdint.h>
#include "cublaslt.h"

#define LT_ENTRY(name) {#name, (void *)name},
static const struct { const char *name; void *function; } lt_table[] = {LT_FUNCTIONS(LT_ENTRY) {0}};

static const char *lt_name(int i) { return lt_table[i].name; }
static uintptr_t lt_address(int i) { return (uintptr_t)lt_table[i].function; }
static long *lt_start(int major) { lt_major = major; return &lt_made; }

static long driver_calls;
static int refuse(void) { driver_calls++; return 34; } // CUDA_ERROR_STUB_LIBRARY
static uintptr_t refuse_address(void) { return (uintptr_t)refuse; }
static long count_driver_calls(void) { return driver_calls; }
*/
import "C"

import (
	"fmt"
	"unsafe"
)

// loadCuBLASLtStub loads cublaslt.h under the name of the cuBLASLt for a major version of CUDA.
// It returns the stub's count of the handles that it has made.
func loadCuBLASLtStub(cuda int) (made *int64, err error) {
	machine, err := thisMachine()
	if err != nil {
		return nil, err
	}
	var functions []stubFunction
	for i := C.int(0); C.lt_name(i) != nil; i++ {
		functions = append(functions, stubFunction{C.GoString(C.lt_name(i)), machine.jump(uint64(C.lt_address(i)))})
	}
	made = (*int64)(unsafe.Pointer(C.lt_start(C.int(cuda))))
	name := fmt.Sprint("libcublasLt.so.", cuda)
	return made, loadImage(name, stubImage(machine, name, functions))
}

// loadDriver loads, under the driver's name, a library whose every function refuses.
func loadDriver() error {
	machine, err := thisMachine()
	if err != nil {
		return err
	}
	functions := make([]stubFunction, len(driverFunctions))
	for i, name := range driverFunctions {
		functions[i] = stubFunction{name, machine.jump(uint64(C.refuse_address()))}
	}
	return loadImage("libcuda.so.1", stubImage(machine, "libcuda.so.1", functions))
}

// driverCalls returns how often the driver's stub has been called. Each call was by something that wanted a GPU.
func driverCalls() int64 { return int64(C.count_driver_calls()) }
