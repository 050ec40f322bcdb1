package sandbox

import "golang.org/x/sys/unix"

// olderFileCalls are those that newer architectures were not given.
var olderFileCalls = map[uint32]fileCall{
	unix.SYS_OPEN:      {paths: byPath, flags: 1, follows: true},
	unix.SYS_CREAT:     {paths: byPath, follows: true, moves: true},
	unix.SYS_UNLINK:    {paths: byPath},
	unix.SYS_RMDIR:     {paths: byPath},
	unix.SYS_MKDIR:     {paths: byPath, makes: true},
	unix.SYS_MKNOD:     {paths: byPath, makes: true},
	unix.SYS_SYMLINK:   {paths: [][2]int{{none, 1}}, makes: true},
	unix.SYS_LINK:      {paths: [][2]int{{none, 0}, {none, 1}}, moves: true},
	unix.SYS_RENAME:    {paths: [][2]int{{none, 0}, {none, 1}}, moves: true},
	unix.SYS_RENAMEAT:  {paths: [][2]int{{0, 1}, {2, 3}}, moves: true},
	unix.SYS_CHMOD:     {paths: byPath, follows: true},
	unix.SYS_CHOWN:     {paths: byPath, follows: true},
	unix.SYS_LCHOWN:    {paths: byPath},
	unix.SYS_UTIME:     {paths: byPath, follows: true},
	unix.SYS_UTIMES:    {paths: byPath, follows: true},
	unix.SYS_FUTIMESAT: {paths: byBoth, follows: true},
}
