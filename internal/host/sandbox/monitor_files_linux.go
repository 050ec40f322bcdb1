package sandbox

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	none         = -1 // in place of an argument's position
	writingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC
)

// A fileCall describes a system call that changes files.
type fileCall struct {
	// paths has two positions of arguments for each file: that of a descriptor, and that of a path from there.
	paths   [][2]int
	flags   int  // the position of open's flags, or 0
	follows bool // it acts on what a link points to
	makes   bool // it makes a name, and fails if that exists
	moves   bool // it gives a file another name, whether or not that exists
}

var (
	byPath       = [][2]int{{none, 0}}
	byDescriptor = [][2]int{{0, none}}
	byBoth       = [][2]int{{0, 1}}
)

var fileCalls = withOlderCalls(map[uint32]fileCall{
	unix.SYS_OPENAT:       {paths: byBoth, flags: 2, follows: true},
	unix.SYS_TRUNCATE:     {paths: byPath, follows: true},
	unix.SYS_UNLINKAT:     {paths: byBoth},
	unix.SYS_MKDIRAT:      {paths: byBoth, makes: true},
	unix.SYS_MKNODAT:      {paths: byBoth, makes: true},
	unix.SYS_SYMLINKAT:    {paths: [][2]int{{1, 2}}, makes: true},
	unix.SYS_LINKAT:       {paths: [][2]int{{0, 1}, {2, 3}}, moves: true, follows: true},
	unix.SYS_RENAMEAT2:    {paths: [][2]int{{0, 1}, {2, 3}}, moves: true},
	unix.SYS_FCHMOD:       {paths: byDescriptor},
	unix.SYS_FCHMODAT:     {paths: byBoth, follows: true},
	unix.SYS_FCHOWN:       {paths: byDescriptor},
	unix.SYS_FCHOWNAT:     {paths: byBoth, follows: true},
	unix.SYS_UTIMENSAT:    {paths: byBoth, follows: true},
	unix.SYS_SETXATTR:     {paths: byPath, follows: true},
	unix.SYS_LSETXATTR:    {paths: byPath},
	unix.SYS_FSETXATTR:    {paths: byDescriptor},
	unix.SYS_REMOVEXATTR:  {paths: byPath, follows: true},
	unix.SYS_LREMOVEXATTR: {paths: byPath},
	unix.SYS_FREMOVEXATTR: {paths: byDescriptor},
})

func withOlderCalls(calls map[uint32]fileCall) map[uint32]fileCall {
	maps.Copy(calls, olderFileCalls)
	return calls
}

// newerFileCalls are answered as an older kernel would, so that their users fall back on the calls above.
var newerFileCalls = []uint32{unix.SYS_OPENAT2, unix.SYS_FCHMODAT2, unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT}

func (m *monitor) vetFiles(c *call, kind fileCall) unix.Errno {
	for _, positions := range kind.paths {
		path, errno := c.path(positions[0], positions[1], kind.follows)
		if errno != 0 {
			return errno
		}
		info, err := os.Lstat(path)
		exists := err == nil
		creates := kind.flags != 0 && c.argumentWords[kind.flags]&unix.O_CREAT != 0 || kind.makes || kind.moves
		switch {
		case !filepath.IsAbs(path), isWithin(path, m.folder), isWithin(path, "/proc"): // The first is a pipe or the like.
		case exists && kind.makes, !exists && !creates: // It will fail by itself.
		case exists && kind.flags != 0 && info.Mode()&fs.ModeCharDevice != 0:
		case isWithin(path, sharedMemory) && m.ownsSharedMemory(path, kind, exists):
		case isWithin(path, "/dev") && !isWithin(path, sharedMemory):
			return unix.EROFS // NVIDIA's driver tries to make links there, and does without. That is no news.
		default:
			m.refused = listOnce(m.refused, path)
			return unix.EROFS
		}
	}
	return 0
}

// ownsSharedMemory is whether a path in /dev/shm is under a name that the program made, or is about to.
func (m *monitor) ownsSharedMemory(path string, kind fileCall, exists bool) bool {
	if path == sharedMemory {
		return kind.flags != 0 // This makes a file without a name.
	}
	name, _, isDeeper := strings.Cut(path[len(sharedMemory)+1:], "/")
	if !exists && !isDeeper {
		m.sharedMemory[name] = true
	}
	return m.sharedMemory[name]
}

func (m *monitor) removeSharedMemory() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for name := range m.sharedMemory {
		_ = os.RemoveAll(filepath.Join(sharedMemory, name)) // Most are gone already.
	}
}

// path returns the file that a call's arguments name, with no link among its folders.
func (c *call) path(descriptor, text int, follows bool) (string, unix.Errno) {
	if text == none || c.argumentWords[text] == 0 {
		return resolve(c.file(descriptor), true)
	}
	name, _, isWhole := bytes.Cut(c.read(c.argumentWords[text], unix.PathMax), []byte{0})
	path := string(name)
	switch {
	case !isWhole:
		return "", unix.EFAULT
	case path == "":
		return resolve(c.file(descriptor), true)
	case !filepath.IsAbs(path):
		return resolve(c.file(descriptor)+"/"+path, follows)
	}
	// These mean another file to each process.
	for from, to := range map[string]string{
		"/proc/self": "", "/proc/thread-self": "", "/dev/fd": "fd", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2",
	} {
		if isWithin(path, from) {
			path = c.proc(to) + path[len(from):]
		}
	}
	// Output goes where the user sent it, even to a file.
	if kind := fileCalls[c.number]; kind.flags != 0 && (path == c.proc("fd/1") || path == c.proc("fd/2")) {
		return "output", 0
	}
	return resolve(path, follows)
}

// resolve has the kernel look a path up. Its last part need not exist.
func resolve(path string, follows bool) (string, unix.Errno) {
	flags := unix.O_PATH | unix.O_CLOEXEC
	if !follows {
		flags |= unix.O_NOFOLLOW
	}
	descriptor, err := unix.Open(path, flags, 0)
	if err == nil {
		defer unix.Close(descriptor) //nolint:errcheck // Nothing was written.
		if path, err = os.Readlink(pathOf(descriptor)); err != nil {
			return "", unix.ENAMETOOLONG
		}
		return path, 0
	}
	if errno, _ := err.(unix.Errno); errno != unix.ENOENT { //nolint:errorlint // Open returns a bare number.
		return "", errno
	}
	folder, name := filepath.Split(strings.TrimRight(path, "/"))
	if target, err := os.Readlink(folder + name); err == nil && follows { // It is a link to nothing yet.
		if !filepath.IsAbs(target) {
			target = folder + target
		}
		return resolve(target, true)
	}
	if _, err := os.Stat(folder); err != nil {
		return "", unix.ENOENT
	}
	folder, errno := resolve(folder, true)
	return filepath.Join(folder, name), errno
}
