//go:build !linux || !cgo

package cudnn

import (
	"unsafe"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/host/dl"
)

// Load always fails in this build, so there is never a backend to call.

func (*backend) version() int                               { panic(dl.ErrUnavailable) }
func (*backend) cudaVersion() int                           { panic(dl.ErrUnavailable) }
func (*backend) lastError([]byte) []byte                    { panic(dl.ErrUnavailable) }
func (*backend) statusText(status) string                   { panic(dl.ErrUnavailable) }
func (*backend) create(descriptorType) (descriptor, status) { panic(dl.ErrUnavailable) }
func (*backend) destroy(descriptor)                         { panic(dl.ErrUnavailable) }
func (*backend) finalize(descriptor) status                 { panic(dl.ErrUnavailable) }

func (*backend) set(descriptor, attribute, valueType, int, unsafe.Pointer) status {
	panic(dl.ErrUnavailable)
}

func (*backend) get(descriptor, attribute, valueType, int, unsafe.Pointer) (int, status) {
	panic(dl.ErrUnavailable)
}

type handle struct{}

func (*Library) newHandle(uintptr) (*handle, error) { return nil, dl.ErrUnavailable }

func (*handle) address() uintptr                             { panic(dl.ErrUnavailable) }
func (*handle) close()                                       { panic(dl.ErrUnavailable) }
func (*handle) execute(descriptor, descriptor) status        { panic(dl.ErrUnavailable) }
func (*handle) algorithms(*conv.Problem) []Plan              { panic(dl.ErrUnavailable) }
func (*handle) prepare(*conv.Problem, Plan) (*Kernel, error) { panic(dl.ErrUnavailable) }

func loadCuBLASLtStub(int) (*int64, error) { return nil, dl.ErrUnavailable }

func loadDriver() error { return dl.ErrUnavailable }

func driverCalls() int64 { return 0 }
