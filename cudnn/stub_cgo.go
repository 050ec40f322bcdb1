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
	"runtime"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/host/cublaslt"
)

// loadCuBLASLtStub loads the stub under the name of the cuBLASLt for a major version of CUDA.
// It returns the stub's count of the handles that it has made.
func loadCuBLASLtStub(cuda int) (made *int64, err error) {
	functions, made := cublaslt.Start(cuda)
	return made, loadStub(fmt.Sprint("libcublasLt.so.", cuda), functions)
}

// loadDriver loads, under the driver's name, a library whose every function refuses.
func loadDriver() error {
	return loadStub("libcuda.so.1", each.Map(driverFunctions, func(name string) cublaslt.Function {
		return cublaslt.Function{Name: name, Address: uint64(C.refuse_address())}
	}))
}

// loadStub loads a library whose functions jump to those of this process.
func loadStub(name string, functions []cublaslt.Function) error {
	machine, ok := stubMachines[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("cuDNN does not run on %s", runtime.GOARCH)
	}
	jumps := each.Map(functions, func(f cublaslt.Function) stubFunction {
		return stubFunction{f.Name, machine.jump(f.Address)}
	})
	return loadImage(name, stubImage(machine, name, jumps))
}

// driverCalls returns how often the driver's stub has been called. Each call was by something that wanted a GPU.
func driverCalls() int64 { return int64(C.count_driver_calls()) }
