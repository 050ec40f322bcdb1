package cudnn

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
)

// LoadDriverStub makes this a process that only plans. Call it before [Load].
// Afterwards the process cannot use a GPU.
//
// It loads, under the CUDA driver's name, a library whose every function answers
// CUDA_ERROR_STUB_LIBRARY: with no driver to find, cuDNN leaves its runtime-compiled
// engines out of the ranking. And it has [Load] put a stub in cuBLASLt's place, since
// the real one needs a GPU, and cuDNN would leave out every engine that uses it.
func LoadDriverStub() error { return loadStubOnce() }

// planningOnly is true once the driver's stub is loaded.
var planningOnly atomic.Bool

var loadStubOnce = sync.OnceValue(func() error {
	if err := loadDriver(); err != nil {
		return fmt.Errorf("load the driver stub: %w", err)
	}
	planningOnly.Store(true)
	return nil
})

// driverFunctions are those that cuDNN looks up, all of which it must find.
var driverFunctions = strings.Fields(`
	cuInit cuDriverGetVersion cuGetErrorName cuGetErrorString
	cuDeviceGet cuDeviceGetAttribute cuDeviceGetCount
	cuDevicePrimaryCtxRelease cuDevicePrimaryCtxReset cuDevicePrimaryCtxRetain
	cuCtxGetCurrent cuCtxGetDevice cuCtxGetLimit cuCtxPopCurrent cuCtxPushCurrent
	cuStreamGetCtx cuStreamSynchronize cuMemcpyDtoH_v2 cuTensorMapEncodeTiled cuTensorMapEncodeIm2col
	cuLinkCreate cuLinkCreate_v2 cuLinkAddData cuLinkAddData_v2 cuLinkAddFile_v2 cuLinkComplete cuLinkDestroy
	cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuModuleGetFunction cuModuleGetGlobal_v2 cuModuleUnload
	cuLibraryLoadData cuLibraryLoadFromFile cuLibraryGetKernel cuLibraryUnload
	cuFuncGetAttribute cuFuncSetAttribute cuKernelGetAttribute cuKernelSetAttribute cuKernelGetFunction
	cuLaunchKernel cuLaunchKernelEx cuLaunchCooperativeKernel
	cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxPotentialClusterSize`)
