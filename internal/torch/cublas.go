package torch

import (
	"slices"

	"github.com/convcliff/convcliff/internal/units"
)

const cublasLtBytes = units.MiB

// UseCuBLAS notes a matrix multiply. The first on the main thread, and the
// first on autograd's, each allocate a workspace that is never freed.
func (l *Ledger) UseCuBLAS(backward bool) {
	bytes := l.rules.cublas
	if bytes == 0 {
		return
	}
	if slices.Contains(l.rules.cublasLarge, l.env.DeviceVer/100) {
		bytes = 32 * units.MiB
	}
	l.keepWorkspace("cuBLAS workspace", bytes, &l.hasCuBLAS, backward)
}

// UseCuBLASLt notes a matrix multiply that goes through cuBLASLt, such as a
// Linear with a bias. Call it in place of [Ledger.UseCuBLAS], once the result
// is allocated: it also takes cuBLAS's workspace in the releases that do.
func (l *Ledger) UseCuBLASLt(backward bool) {
	if l.env.Release.Bare() {
		return
	}
	l.UseCuBLAS(backward)
	switch l.rules.cublasLt {
	case cublasLtPerCall:
		l.Free(l.Alloc("cuBLASLt workspace", Workspace, cublasLtBytes))
	case cublasLtKept:
		l.keepWorkspace("cuBLASLt workspace", cublasLtBytes, &l.hasCuBLASLt, backward)
	}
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
