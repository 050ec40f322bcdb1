package cudnn

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/convcliff/convcliff/internal/host/dl"
	"github.com/convcliff/convcliff/internal/version"
)

// A backend holds the addresses of cuDNN's backend API. As pointers, cgo would check them on each call.
type backend struct {
	getVersion, getCudartVersion, getErrorString            uintptr
	createDescriptor, destroyDescriptor, finalizeDescriptor uintptr
	setAttribute, getAttribute                              uintptr
	setCallback, getCallback                                uintptr

	getLastErrorString uintptr // 0 in cuDNN 8
	// cublasLtHandles counts the handles that cuDNN has got from cuBLASLt's stub. It is nil with the real one.
	cublasLtHandles *int64

	// driverCallsAtCheck is how often the driver's stub had been called when cuDNN had started up, or 0 before that.
	driverCallsAtCheck int64

	release    int  // as cudnnGetVersion gives it: 8907, 91002
	losesPlans bool // see [Plan.Lost]
}

type (
	descriptor uintptr // a cudnnBackendDescriptor_t
	status     int32   // a cudnnStatus_t; 0 is success
)

func newBackend(lib *dl.Library) (*backend, error) {
	b := &backend{}
	for name, address := range map[string]*uintptr{
		"cudnnGetVersion":               &b.getVersion,
		"cudnnGetCudartVersion":         &b.getCudartVersion,
		"cudnnGetErrorString":           &b.getErrorString,
		"cudnnBackendCreateDescriptor":  &b.createDescriptor,
		"cudnnBackendDestroyDescriptor": &b.destroyDescriptor,
		"cudnnBackendFinalize":          &b.finalizeDescriptor,
		"cudnnBackendSetAttribute":      &b.setAttribute,
		"cudnnBackendGetAttribute":      &b.getAttribute,
		"cudnnSetCallback":              &b.setCallback,
		"cudnnGetCallback":              &b.getCallback,
	} {
		symbol, err := lib.Symbol(name)
		if err != nil {
			return nil, err
		}
		*address = uintptr(symbol)
	}
	if symbol, err := lib.Symbol("cudnnGetLastErrorString"); err == nil {
		b.getLastErrorString = uintptr(symbol)
	}
	b.release = b.version()
	b.losesPlans = version.LosesPlans(version.OfCuDNN(b.release))
	return b, nil
}

func (b *backend) check(action string, s status) error {
	if s == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", action, b.statusText(s))
}

// A scope owns the descriptors made in it, and remembers its first failure,
// after which its calls do nothing. So a run of calls needs one check.
type scope struct {
	api    *backend
	owned  []descriptor
	failed status
}

func (s *scope) ok() bool { return s.failed == 0 }

func (s *scope) err(action string) error {
	return s.api.check(action, s.failed)
}

// close destroys the scope's descriptors, newest first, and makes it ready for use again.
func (s *scope) close() {
	for _, d := range slices.Backward(s.owned) {
		s.api.destroy(d)
	}
	s.owned, s.failed = s.owned[:0], 0
}

func (s *scope) create(t descriptorType) (d descriptor) {
	if s.ok() {
		d, s.failed = s.api.create(t)
		if s.ok() {
			s.owned = append(s.owned, d)
		}
	}
	return d
}

func (s *scope) finalize(d descriptor) descriptor {
	if s.ok() {
		s.failed = s.api.finalize(d)
	}
	return d
}

// set sets an attribute. T must be the C type that t stands for.
func set[T any](s *scope, d descriptor, name attribute, t valueType, values ...T) {
	if s.ok() {
		s.failed = s.api.set(d, name, t, len(values), unsafe.Pointer(unsafe.SliceData(values)))
	}
}

// get reads an attribute into room, and returns the part that was filled.
func get[T any](s *scope, d descriptor, name attribute, t valueType, room []T) []T {
	n := 0
	if s.ok() {
		n, s.failed = s.api.get(d, name, t, len(room), unsafe.Pointer(unsafe.SliceData(room)))
	}
	if !s.ok() {
		return nil
	}
	return room[:min(n, len(room))]
}

func getOne[T any](s *scope, d descriptor, name attribute, t valueType) T {
	var room [1]T
	get(s, d, name, t, room[:])
	return room[0]
}

// count returns how many values an attribute has.
func (s *scope) count(d descriptor, name attribute, t valueType) (n int) {
	if s.ok() {
		n, s.failed = s.api.get(d, name, t, 0, nil)
	}
	return n
}

// children reads at most n descriptors of a type from an attribute.
func (s *scope) children(d descriptor, name attribute, t descriptorType, n int) []descriptor {
	if n == 0 {
		return nil
	}
	return get(s, d, name, typeDescriptor, s.several(t, n))
}

// several makes n empty descriptors.
func (s *scope) several(t descriptorType, n int) []descriptor {
	made := make([]descriptor, n)
	for i := range made {
		made[i] = s.create(t)
	}
	return made
}
