package child

import (
	"os"

	"golang.org/x/sys/unix"
)

// signalOnClose has the kernel signal a process group when the other end of a pipe
// closes. Unlike a parent-death signal this reaches grandchildren, and is not
// tied to one of Go's threads. Where a sandbox refuses it, Start's kill remains.
func signalOnClose(pipe *os.File, group int, signal unix.Signal) {
	fd := pipe.Fd()
	_, _ = unix.FcntlInt(fd, unix.F_SETSIG, int(signal))
	_, _ = unix.FcntlInt(fd, unix.F_SETOWN, -group)
	_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
}
