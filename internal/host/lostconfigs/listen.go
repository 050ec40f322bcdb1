//go:build linux && cgo

package lostconfigs

/*
#include "listen.h"

static struct lost_list list;
static struct lost_list *start(size_t version, uintptr_t get, uintptr_t set) {
	lost_listen(&list, version, (void *)get, (void *)set);
	return &list;
}
static void stop(uintptr_t set) { lost_stop(&list, (void *)set); }
*/
import "C"

// During returns the configurations that cuDNN loses while fetch gets a heuristic's results.
// It takes cuDNN's version, and the addresses of cudnnGetCallback and cudnnSetCallback.
// The goroutine must be locked to its thread.
func During(version int, getCallback, setCallback uintptr, fetch func()) (lost []Config) {
	list := C.start(C.size_t(version), C.uintptr_t(getCallback), C.uintptr_t(setCallback))
	defer C.stop(C.uintptr_t(setCallback))
	fetch()
	for i := range list.count {
		c := &list.configs[i]
		knobs := make([]Knob, c.knobs)
		for k := range knobs {
			knobs[k] = Knob{int64(c.kinds[k]), int64(c.values[k])}
		}
		lost = append(lost, Config{int(c.position), int64(c.engine), knobs})
	}
	return lost
}
