package torch

import (
	"slices"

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

// UseCuBLAS notes a matrix multiply, on autograd's thread if backward. Call it
// once the result is allocated.
func (l *Ledger) UseCuBLAS(backward bool) {
	bytes := int64(cublasBytes)
	if slices.Contains(l.rules.cublasLarge, l.env.DeviceVer/100) {
		bytes = cublasLargeBytes
	}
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
