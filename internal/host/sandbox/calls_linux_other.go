//go:build linux && !amd64

package sandbox

import "golang.org/x/sys/unix"

var olderFileCalls = map[uint32]fileCall{unix.SYS_RENAMEAT: {paths: [][2]int{{0, 1}, {2, 3}}, moves: true}}
