package cudnn

import (
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
)

// droppedEngines returns the numbers of the engines that cannot start for a described device:
// those that fail for want of a GPU, a driver or a library, and not because they do not suit the
// problem. cuDNN's heuristic leaves such engines out silently. There should be none.
func (d *Device) droppedEngines(graph descriptor) (dropped []int64) {
	s := &scope{api: d.own.api}
	for index := range getOne[int64](s, graph, attrGraphEngines, typeInt64) {
		if d.startEngine(graph, index).blamesMachine() {
			dropped = append(dropped, index)
		}
	}
	d.own.api.hasLastError() // Asking makes cuDNN forget the failures of this search.
	return dropped
}

// blamesMachine reports whether a failure comes from where cuDNN runs, and not from what it was asked.
func (s status) blamesMachine() bool {
	switch s {
	case statusSublibraryFailed, statusWrongDriver, statusPrerequisiteMissing, statusSublibraryMissing:
		return true
	}
	return s >= statusFirstInternalError
}

func spellEngines(engines []int64) string {
	return strings.Join(each.Map(engines, func(engine int64) string { return strconv.FormatInt(engine, 10) }), ", ")
}

// An engineID names an engine. Each pass numbers its own.
type engineID struct {
	pass  conv.Pass
	index int64
}

// usesCuBLASLt reports whether an engine starts cuBLASLt when it is made for a described device.
func (d *Device) usesCuBLASLt(graph descriptor, id engineID) bool {
	handles := d.own.api.cublasLtHandles
	if handles == nil || d.live != nil {
		return false
	}
	uses, known := d.cublasLtUsers[id]
	if !known {
		before := *handles
		d.startEngine(graph, id.index)
		uses = *handles > before
		d.cublasLtUsers[id] = uses
	}
	return uses
}

// startEngine makes an engine for a graph, destroys it, and returns cuDNN's status.
func (d *Device) startEngine(graph descriptor, index int64) status {
	s := &scope{api: d.own.api}
	defer s.close()
	d.engine(s, graph, index)
	return s.failed
}

// engine makes an engine for a graph on a described device.
func (d *Device) engine(s *scope, graph descriptor, index int64) descriptor {
	engine := s.create(engineDescriptor)
	set(s, engine, attrEngineGraph, typeDescriptor, graph)
	set(s, engine, attrEngineIndex, typeInt64, index)
	set(s, engine, attrEngineDevice, typeDescriptor, d.properties)
	return s.finalize(engine)
}

// hasLastError reports whether cuDNN has noted a failure on this thread since it was last asked.
func (b *backend) hasLastError() bool {
	var room [4]byte
	return len(b.lastError(room[:])) > 0
}

// wantedGPU reports whether anything has called the driver's stub since cuDNN started up. From 9.12,
// that is the only sign of an engine that cannot start: cuDNN calls such an engine "not supported".
func (b *backend) wantedGPU() bool {
	return b.driverCallsAtCheck > 0 && driverCalls() > b.driverCallsAtCheck
}
