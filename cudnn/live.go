package cudnn

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/convcliff/convcliff/conv"
)

var errDescribed = errors.New("the device is only described; this needs a live one")

// Open returns the GPU of the CUDA context that is current on the calling thread.
// Its kernels run on stream, a CUstream. Keep the goroutine locked to that thread
// for as long as the device is used.
func (l *Library) Open(stream uintptr) (*Device, error) {
	live, err := l.newHandle(stream)
	if err != nil {
		return nil, err
	}
	return &Device{own: scope{api: l.api}, live: live}, nil
}

// Properties returns a live device's description, which [Library.Describe] takes.
// It needs cuDNN 9.8 or later.
func (d *Device) Properties() ([]byte, error) {
	if d.live == nil {
		return nil, errDescribed
	}
	if d.own.api.release < 90800 {
		return nil, errors.New("cuDNN describes a GPU only from 9.8 on")
	}
	s := &scope{api: d.own.api}
	defer s.close()
	properties := s.createDevice()
	set(s, properties, attrDeviceHandle, typeHandle, d.live.address())
	size := s.count(s.finalize(properties), attrDeviceJSON, typeChar)
	text := get(s, properties, attrDeviceJSON, typeChar, make([]byte, size))
	return bytes.TrimRight(text, "\x00"), s.err("describe the GPU")
}

// Algorithms returns the legacy API's ranking for a problem, best first, without
// what cuDNN refuses or the problem forbids. A name comes twice if cuDNN ranks it
// both with tensor cores and without. There are none for a described device, or
// for a tensor past 32-bit indices.
func (d *Device) Algorithms(p conv.Problem) []Plan {
	if d.live == nil {
		return nil
	}
	return d.live.algorithms(&p)
}

// Buffers are device addresses, aligned to 32 bytes, of a problem's packed tensors.
// A gradient takes the place of its tensor: a data gradient reads W and Y and writes X.
type Buffers struct {
	X, W, Y uintptr
	// Workspace has the plan's size, and may be 0 if that is.
	Workspace uintptr
}

// A Kernel is a plan that is ready to run.
type Kernel struct {
	run   func(Buffers) error
	close func()
}

// Run puts the computation on the device's stream, and does not wait for it.
func (k *Kernel) Run(b Buffers) error { return k.run(b) }

// Close frees the kernel. Wait for the stream first.
func (k *Kernel) Close() { k.close() }

// Prepare builds one of the plans or algorithms that a live device gave for the problem.
func (d *Device) Prepare(p conv.Problem, plan Plan) (*Kernel, error) {
	if d.live == nil {
		return nil, errDescribed
	}
	if plan.Legacy {
		return d.live.prepare(&p, plan)
	}
	s := &scope{api: d.own.api} // It keeps all that the plan was made from, as NVIDIA's front end does.
	mode := d.modes()[0]
	if plan.Fallback {
		mode = heuristicFallback
	}
	for _, config := range s.allConfigs(d.heuristic(s, d.graph(s, &p), mode)) {
		if !d.spells(config, plan) {
			continue
		}
		if built := d.build(s, config); s.ok() {
			return &Kernel{run: func(b Buffers) error { return d.execute(built, b) }, close: s.close}, nil
		}
		break
	}
	defer s.close()
	if !s.ok() {
		return nil, s.err("build " + plan.Name)
	}
	return nil, errNotRanked(plan)
}

func errNotRanked(plan Plan) error {
	return fmt.Errorf("cuDNN does not rank %s for this problem", plan.Name)
}

// spells reports whether a configuration is the plan's.
func (d *Device) spells(config descriptor, plan Plan) bool {
	s := &scope{api: d.own.api}
	defer s.close()
	read, _ := s.readEngine(config)
	return read.Engine == plan.Engine && d.planName(s, config, read.Engine) == plan.Name
}

func (d *Device) execute(plan descriptor, b Buffers) error {
	s := &scope{api: d.own.api}
	defer s.close()
	pack := s.create(packDescriptor)
	set(s, pack, attrPackPointers, typePointer, b.X, b.Y, b.W)
	set[int64](s, pack, attrPackIDs, typeInt64, 'x', 'y', 'w')
	set(s, pack, attrPackWorkspace, typePointer, b.Workspace)
	s.finalize(pack)
	if s.ok() {
		s.failed = d.live.execute(plan, pack)
	}
	return s.err("execute the plan")
}
