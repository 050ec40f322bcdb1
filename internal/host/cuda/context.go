//go:build linux && cgo

package cuda

// #include "calls.h"
import "C"

import (
	"fmt"
	"unsafe"
)

// A Context is a device's primary context, which cuDNN shares, and one stream in
// it. All of its work goes on that stream, in order.
type Context struct {
	*Driver
	stream     C.drv_stream
	start, end C.drv_event
	latch      *latch // nil if the stream cannot be held back
}

// Attach makes a device's primary context current on the calling thread, to which
// the goroutine must be locked. Only that goroutine may use the context.
func (d *Driver) Attach(ordinal int) (*Context, error) {
	var (
		id         C.drv_device
		primary    C.drv_context
		stream     C.drv_stream
		start, end C.drv_event
	)
	for _, call := range []func() C.drv_status{
		func() C.drv_status { return C.call_cuDeviceGet(d.table, &id, C.int(ordinal)) },
		func() C.drv_status { return C.call_cuDevicePrimaryCtxRetain(d.table, &primary, id) },
		func() C.drv_status { return C.call_cuCtxSetCurrent(d.table, primary) },
		func() C.drv_status { return C.call_cuStreamCreate(d.table, &stream, streamDefault) },
		func() C.drv_status { return C.call_cuEventCreate(d.table, &start, eventDefault) },
		func() C.drv_status { return C.call_cuEventCreate(d.table, &end, eventDefault) },
	} {
		if err := d.check(fmt.Sprint("open cuda:", ordinal), call()); err != nil {
			return nil, err
		}
	}
	c := &Context{Driver: d, stream: stream, start: start, end: end}
	c.latch = c.newLatch()
	return c, c.Wait()
}

// Stream returns the CUstream.
func (c *Context) Stream() uintptr { return uintptr(c.stream) }

// Wait waits for the stream. It reports the fault of any kernel so far.
func (c *Context) Wait() error {
	return c.check("finish its work", C.call_cuStreamSynchronize(c.table, c.stream))
}

// Memory returns the bytes that are free on the device, and its total.
func (c *Context) Memory() (free, total int64, err error) {
	var available, all C.size_t
	err = c.check("read the free memory", C.call_cuMemGetInfo_v2(c.table, &available, &all))
	return int64(available), int64(all), err
}

// Alloc returns memory that is aligned to 256 bytes or more. For no bytes it returns 0.
func (c *Context) Alloc(bytes int64) (Address, error) {
	if bytes <= 0 {
		return 0, nil
	}
	var a C.drv_address
	if err := c.check("allocate", C.call_cuMemAlloc_v2(c.table, &a, C.size_t(bytes))); err != nil {
		return 0, err
	}
	return Address(a), nil
}

// Free frees what Alloc returned. Wait for the work that uses it first.
func (c *Context) Free(a Address) error {
	if a == 0 {
		return nil
	}
	return c.check("free memory", C.call_cuMemFree_v2(c.table, C.drv_address(a)))
}

// Set gives every byte of a stretch one value, and does not wait.
func (c *Context) Set(a Address, bytes int64, value byte) error {
	return c.check("set memory",
		C.call_cuMemsetD8Async(c.table, C.drv_address(a), C.uchar(value), C.size_t(bytes), c.stream))
}

// Fill repeats a pattern over a stretch, and waits. Only one pattern crosses the bus.
func (c *Context) Fill(a Address, bytes int64, pattern []byte) error {
	at, done := C.drv_address(a), min(bytes, int64(len(pattern)))
	status := C.call_cuMemcpyHtoDAsync_v2(c.table, at, unsafe.Pointer(&pattern[0]), C.size_t(done), c.stream)
	for ; status == 0 && done < bytes; done *= 2 {
		status = C.call_cuMemcpyDtoDAsync_v2(c.table, at+C.drv_address(done), at, C.size_t(min(done, bytes-done)), c.stream)
	}
	if err := c.check("fill memory", status); err != nil {
		return err
	}
	return c.Wait()
}

// Read fills a buffer from the device, after the work so far.
func (c *Context) Read(into []byte, a Address) error {
	status := C.call_cuMemcpyDtoHAsync_v2(c.table, unsafe.Pointer(&into[0]),
		C.drv_address(a), C.size_t(len(into)), c.stream)
	if err := c.check("read memory", status); err != nil {
		return err
	}
	return c.Wait()
}
