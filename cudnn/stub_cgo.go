//go:build linux && cgo

package cudnn

/*
#include <stdint.h>

static long driver_calls;
static int refuse(void) { driver_calls++; return 34; } // CUDA_ERROR_STUB_LIBRARY
static uintptr_t refuse_address(void) { return (uintptr_t)refuse; }
static long count_driver_calls(void) { return driver_calls; }
*/
import "C"

import (
	"fmt"

	"github.com/convcliff/convcliff/internal/host/cublaslt"
)

// loadCuBLASLtStub loads the stub under the name of the cuBLASLt for a major version of CUDA.
// It returns the stub's count of the handles that it has made.
func loadCuBLASLtStub(cuda int) (made *int64, err error) {
	machine, err := thisMachine()
	if err != nil {
		return nil, err
	}
	own, made := cublaslt.Start(cuda)
	var functions []stubFunction
	for _, f := range own {
		functions = append(functions, stubFunction{f.Name, machine.jump(f.Address)})
	}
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
