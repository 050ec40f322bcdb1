package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A monitor has the kernel stop the program at each system call that could change a file or reach another program,
// and ask us whether it may go ahead. Other calls, such as those that read files, are not slowed.
// It needs seccomp's user notifications, as of Linux 5.5.
type monitor struct {
	folder         string // may really be written
	files, network bool   // what it watches

	mutex   sync.Mutex
	proxy   netip.AddrPort // where the relay listens
	refused []string
	held    []destination
	// What the program has made: names in /dev/shm, its sockets' inodes, and the addresses that it bound them to.
	sharedMemory, sockets, addresses map[string]bool
}

func newMonitor(folder string, files, network bool) *monitor {
	return &monitor{
		folder: folder, files: files, network: network,
		sharedMemory: map[string]bool{}, sockets: map[string]bool{}, addresses: map[string]bool{},
	}
}

// A call is a system call that waits for our answer: struct seccomp_notif.
type call struct {
	id            uint64
	thread, _     uint32
	number, _     uint32
	_             uint64
	argumentWords [6]uint64
}

// A verdict is struct seccomp_notif_resp.
type verdict struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// install puts the calling thread behind the monitor, with all that it starts from now on.
func (m *monitor) install() error {
	if architectures[runtime.GOARCH] == 0 {
		return errors.ErrUnsupported
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	filter := m.filter()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP,
		unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	go m.serve(listener)
	// Linux 5.0 to 5.4 can ask, but cannot let a call go ahead. If this one does, it fails in the ordinary way.
	if err := unix.Listen(-1, 0); !errors.Is(err, unix.EBADF) {
		return errors.ErrUnsupported
	}
	return nil
}

var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// filter returns the BPF program that picks the calls to ask about.
func (m *monitor) filter() []unix.SockFilter {
	const number, architecture, arguments = 0, 4, 16 // offsets in struct seccomp_data
	load := func(offset int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}
	}
	unless := func(test uint16, value uint32, skip int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(skip)}
	}
	answer := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}
	allow, ask := answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_USER_NOTIF)
	unknown := answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))

	program := []unix.SockFilter{load(architecture), unless(unix.BPF_JEQ, architectures[runtime.GOARCH], 0), unknown}
	program[1].Jt = 1
	program = append(program, load(number))
	on := func(call uint32, then ...unix.SockFilter) {
		program = append(append(program, unless(unix.BPF_JEQ, call, len(then))), then...)
	}
	on(unix.SYS_LISTEN, ask)
	on(unix.SYS_IO_URING_SETUP, unknown) // It does the work of other calls unseen. Its users fall back on those.
	if m.network {
		for _, call := range []uint32{unix.SYS_BIND, unix.SYS_CONNECT, unix.SYS_SENDMSG, unix.SYS_SENDMMSG} {
			on(call, ask)
		}
		on(unix.SYS_SENDTO, load(arguments+8*5), unless(unix.BPF_JEQ, 0, 1), allow, ask) // It may have no address.
	}
	if m.files {
		for _, call := range newerFileCalls {
			on(call, unknown)
		}
		for call, c := range fileCalls {
			if c.flags == 0 {
				on(call, ask)
			} else {
				on(call, load(arguments+8*c.flags), unless(unix.BPF_JSET, writingFlags, 1), ask, allow)
			}
		}
	}
	return append(program, allow)
}

func (m *monitor) serve(listener uintptr) {
	exchange := func(request uintptr, data unsafe.Pointer) unix.Errno {
		for {
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, request, uintptr(data)); errno != unix.EINTR {
				return errno
			}
		}
	}
	defer unix.Close(int(listener)) //nolint:errcheck // From then on, the calls that we watch fail.
	for {
		var c call
		if errno := exchange(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c)); errno == unix.ENOENT {
			continue // The caller was interrupted.
		} else if errno != 0 {
			return
		}
		v := verdict{id: c.id, errno: -int32(m.vet(&c))}
		if v.errno == 0 {
			v.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		if exchange(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&v)) == unix.EINVAL {
			return
		}
	}
}

// vet returns the error that a call is to fail with, or 0 to let it go ahead.
func (m *monitor) vet(c *call) unix.Errno {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if kind, isAboutFiles := fileCalls[c.number]; isAboutFiles {
		return m.vetFiles(c, kind)
	}
	return m.vetSocket(c)
}

// read returns up to size bytes of the caller's memory: fewer where that ends, and none if it is closed to us.
func (c *call) read(address uint64, size int) []byte {
	memory, err := os.Open(c.proc("mem"))
	if err != nil {
		return nil
	}
	defer memory.Close()
	data := make([]byte, size)
	n, _ := memory.ReadAt(data, int64(address))
	return data[:n]
}

// proc returns the path of one of the caller's entries in /proc.
func (c *call) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", c.thread, name) }

// file returns a path that leads to the open file, or the working folder, that an argument stands for.
func (c *call) file(argument int) string {
	if argument == none || int32(c.argumentWords[argument]) == unix.AT_FDCWD {
		return c.proc("cwd")
	}
	return c.proc(fmt.Sprint("fd/", int32(c.argumentWords[argument])))
}

// takeEffects returns what has been refused since the last call.
func (m *monitor) takeEffects() Effects {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	effects := Effects{Refused: m.refused}
	// A rank may have tried to reach another before that one listened.
	for _, d := range slices.DeleteFunc(m.held, func(d destination) bool { return d.isLocal() && m.addresses[d.key()] }) {
		effects.HeldBack = append(effects.HeldBack, "a connection to "+d.String())
	}
	m.refused, m.held = nil, nil
	return effects
}
