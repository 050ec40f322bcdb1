//go:build linux && cgo

package cuda

// #include "calls.h"
import "C"

import (
	"cmp"
	"sync/atomic"
	"time"
	"unsafe"
)

// A latch holds the stream back until the host has queued all of a span, so that
// the time of launching is not in it. It is a counter in host memory that the GPU
// can see: the stream waits for the next number, and the host writes it.
type latch struct {
	host    *uint32
	address C.drv_address
	ticket  uint32
}

// latchPatience is how long a latch stays shut. Work that waits for the stream, or
// that fills the launch queue, would otherwise never return.
const latchPatience = 250 * time.Millisecond

// newLatch returns nil where the driver or the card cannot wait on memory.
func (c *Context) newLatch() *latch {
	var host unsafe.Pointer
	var address C.drv_address
	if C.call_cuMemHostAlloc(c.table, &host, 4096, hostMapped) != 0 ||
		C.call_cuMemHostGetDevicePointer_v2(c.table, &address, host, 0) != 0 {
		return nil
	}
	g := &latch{host: (*uint32)(host), address: address}
	atomic.StoreUint32(g.host, 0)
	if C.call_cuStreamWaitValue32_v2(c.table, c.stream, address, 0, waitAtLeast) != 0 {
		return nil
	}
	return g
}

// Span returns the milliseconds between two events around what launch puts on the
// stream, and waits for it. With hold, the stream is held back until all is queued;
// held reports whether that worked. An error of launch's own is returned as it is,
// unless the stream has one too.
func (c *Context) Span(hold bool, launch func() error) (ms float64, held bool, err error) {
	release := func() bool { return false }
	if g := c.latch; hold && g != nil {
		g.ticket++
		ticket := g.ticket
		if err := c.check("hold the stream",
			C.call_cuStreamWaitValue32_v2(c.table, c.stream, g.address, C.uint32_t(ticket), waitAtLeast)); err != nil {
			return 0, false, err
		}
		open := func() bool { return atomic.CompareAndSwapUint32(g.host, ticket-1, ticket) }
		timer := time.AfterFunc(latchPatience, func() { open() })
		release = func() bool { timer.Stop(); return open() }
	}
	status := C.call_cuEventRecord(c.table, c.start, c.stream)
	err = launch()
	status = cmp.Or(status, C.call_cuEventRecord(c.table, c.end, c.stream))
	held = release()
	if err := cmp.Or(c.Wait(), c.check("record an event", status), err); err != nil {
		return 0, false, err
	}
	var elapsed C.float
	err = c.check("read the events", C.call_cuEventElapsedTime(c.table, &elapsed, c.start, c.end))
	return float64(elapsed), held, err
}
