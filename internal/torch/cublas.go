package torch

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/convcliff/convcliff/internal/units"
)

// The sizes of the workspaces that PyTorch gives to cuBLAS and cuBLASLt.
const (
	cublasBytes      = 8519680
	cublasLargeBytes = 32 * units.MiB
	cublasLtBytes    = units.MiB
)

// A lifetime says how long PyTorch holds such a workspace.
type lifetime int

const (
	notAllocated lifetime = iota // cuBLAS finds its own, outside the allocator; cuBLASLt shares cuBLAS's
	perCall                      // it is freed when the multiply returns
	kept                         // the main thread and autograd's each allocate one, and never free it
)

// cublasBuffers matches each ":KIB:COUNT" of CUBLAS_WORKSPACE_CONFIG.
var cublasBuffers = regexp.MustCompile(`:(\d+):(\d+)`)

// SetCuBLASConfig gives the value of CUBLAS_WORKSPACE_CONFIG, such as ":4096:8", which sizes
// the workspaces not yet allocated. As in PyTorch, a text of another form leaves the default.
func (l *Ledger) SetCuBLASConfig(text string) {
	l.cublasConfigured = nil
	pairs := cublasBuffers.FindAllStringSubmatch(text, -1)
	if pairs == nil {
		return
	}
	var bytes float64
	for _, pair := range pairs {
		kibibytes, _ := strconv.ParseFloat(pair[1], 64) // Too many digits give infinity.
		count, _ := strconv.ParseFloat(pair[2], 64)
		bytes += min(kibibytes, maxIndex) * min(count, maxIndex) * units.KiB
	}
	const moreThanAnyGPU = 1 << 50
	l.cublasConfigured = new(int64(min(bytes, moreThanAnyGPU)))
}

func (l *Ledger) cublasWorkspace() int64 {
	switch {
	case l.cublasConfigured != nil:
		return *l.cublasConfigured
	case slices.Contains(l.rules.cublasLarge, l.env.DeviceVer/100):
		return cublasLargeBytes
	}
	return cublasBytes
}

// UseCuBLAS notes a matrix multiply, on autograd's thread if backward. Call it
// once the result is allocated.
func (l *Ledger) UseCuBLAS(backward bool) {
	bytes := l.cublasWorkspace()
	switch l.rules.cublas {
	case perCall:
		l.Free(l.Alloc("cuBLAS workspace", Workspace, bytes))
	case kept:
		l.keepWorkspace("cuBLAS workspace", bytes, &l.hasCuBLAS, backward)
	}
}

// UseCuBLASLt notes a matrix multiply that goes through cuBLASLt, such as a
// Linear with a bias. Call it in place of [Ledger.UseCuBLAS], once the result
// is allocated: it also takes cuBLAS's workspace in the releases that do.
func (l *Ledger) UseCuBLASLt(backward bool) {
	var temporary ID
	if l.rules.cublasLt == perCall {
		temporary = l.Alloc("cuBLASLt workspace", Workspace, cublasLtBytes)
	}
	if l.rules.cublas == kept { // It comes with the handle, which the two libraries share.
		l.UseCuBLAS(backward)
	}
	if l.rules.cublasLt == kept {
		l.keepWorkspace("cuBLASLt workspace", cublasLtBytes, &l.hasCuBLASLt, backward)
	}
	l.Free(temporary)
}

// keepWorkspace allocates a workspace for good, unless the thread already has it.
func (l *Ledger) keepWorkspace(name string, bytes int64, byThread *[2]bool, backward bool) {
	has := &byThread[0]
	if backward {
		name, has = name+" of backward", &byThread[1]
	}
	if !*has {
		*has = true
		l.Alloc(name, Workspace, bytes)
	}
}
