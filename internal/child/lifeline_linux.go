package child

import (
	"os"

	"golang.org/x/sys/unix"
)

// killOnClose has the kernel kill a process group when the other end of a pipe
// closes. Unlike a parent-death signal this reaches grandchildren, and is not
// tied to one of Go's threads. Where a sandbox refuses it, Start's kill remains.
func killOnClose(pipe *os.File, group int) {
	fd := pipe.Fd()
	_, _ = unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGKILL))
	_, _ = unix.FcntlInt(fd, unix.F_SETOWN, -group)
	_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
}
