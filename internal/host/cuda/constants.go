//go:build linux && cgo

package cuda

// Our own copies of the values in cuda.h. Each comment gives NVIDIA's name, from which the ABI test is generated.
const (
	statusOutOfMemory = 2   // CUDA_ERROR_OUT_OF_MEMORY
	statusStub        = 34  // CUDA_ERROR_STUB_LIBRARY
	statusNoDevice    = 100 // CUDA_ERROR_NO_DEVICE
	statusMismatch    = 803 // CUDA_ERROR_SYSTEM_DRIVER_MISMATCH

	streamDefault = 0 // CU_STREAM_DEFAULT
	eventDefault  = 0 // CU_EVENT_DEFAULT
	hostMapped    = 2 // CU_MEMHOSTALLOC_DEVICEMAP
	waitAtLeast   = 0 // CU_STREAM_WAIT_VALUE_GEQ

	attributeMajor = 75 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	attributeMinor = 76 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
)

// attributes gives the number of each under cuDNN's key.
var attributes = map[string]uint32{
	"maxThreadsPerBlock":           1,   // CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK
	"maxSharedMemoryPerBlock":      8,   // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK
	"regsPerBlock":                 12,  // CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK
	"smClockRateKHz":               13,  // CU_DEVICE_ATTRIBUTE_CLOCK_RATE
	"multiProcessorCount":          16,  // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
	"memClockRateKHz":              36,  // CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE
	"l2CacheSize":                  38,  // CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
	"maxThreadsPerSM":              39,  // CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR
	"maxRegistersPerSM":            82,  // CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR
	"supportCoopLaunch":            95,  // CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
	"maxSharedMemoryPerBlockOptin": 97,  // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
	"maxCtasPerSM":                 106, // CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR
	"reservedSharedMemoryPerBlock": 111, // CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK
}
