// Package cuda is the little of the CUDA driver that measuring needs: devices,
// memory, one stream and its events. It changes none of a card's settings, and
// never uses managed memory. Without Linux and cgo only its types exist.
//
// It is for worker processes. A context lasts until the process ends, and after
// most errors it is of no more use.
package cuda

import (
	"errors"
	"fmt"
)

var (
	// ErrNoGPU is wrapped by the error of a machine that has no driver, or no visible GPU.
	ErrNoGPU = errors.New("no GPU to measure on")
	// ErrOutOfMemory is wrapped by the error of a request that did not fit. The context is still good.
	ErrOutOfMemory = errors.New("CUDA_ERROR_OUT_OF_MEMORY")
)

// An Address is one in a GPU's memory. 0 is none.
type Address uintptr

// A Device is what the driver says of a GPU, with no context on it.
type Device struct {
	// Ordinal is the N of "cuda:N". It counts the devices that CUDA_VISIBLE_DEVICES leaves.
	Ordinal    int
	Name       string
	UUID       [16]byte // zero under a driver before CUDA 11.4
	TotalBytes int64
	// Capability is spelt as cuDNN does: 860 for 8.6.
	Capability int
	// Attributes are under the keys of cuDNN's description of a device.
	Attributes map[string]int64
}

// L2Bytes returns the size of the L2 cache.
func (d Device) L2Bytes() int64 { return d.Attributes["l2CacheSize"] }

// Version spells a CUDA version such as 12090: "12.9".
func Version(number int) string { return fmt.Sprintf("%d.%d", number/1000, number%1000/10) }
