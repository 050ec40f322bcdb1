package system

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/convcliff/convcliff/internal/testkit/testenv"
)

// A rule makes a call fail, if an argument has one of some bits, or always if there are none.
type rule struct {
	call     uint32
	argument uint32
	bits     uint32
	errno    unix.Errno
}

const everyNamespace = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET

var rules = map[Feature][]rule{
	Namespaces:       {{unix.SYS_CLONE, 0, everyNamespace, unix.EPERM}, {unix.SYS_UNSHARE, 0, 0, unix.EPERM}},
	NetworkNamespace: {{unix.SYS_CLONE, 0, unix.CLONE_NEWNET, unix.ENOSPC}},
	Mounts:           {{unix.SYS_MOUNT, 0, 0, unix.EACCES}},
	Overlays:         {{unix.SYS_MOUNT, 4, ^uint32(0), unix.EPERM}}, // No other mount of ours has options.
	Seccomp:          {{unix.SYS_SECCOMP, 0, 0, unix.EINVAL}},
}

const variable = "CONVCLIFF_TEST_SYSTEM"

// Without runs a subtest on a system that lacks the features.
func Without(t *testing.T, features []Feature, test func(t *testing.T)) {
	testenv.Slow(t)
	t.Helper()
	name := "with all"
	if len(features) > 0 {
		name = "without"
	}
	for _, feature := range features {
		name += " " + string(feature)
	}
	t.Run(name, func(t *testing.T) {
		switch {
		case os.Getenv(variable) == t.Name():
			forbid(t, features)
			test(t)
		case len(features) == 0:
			test(t)
		default:
			runAgain(t, slices.Contains(features, Root))
		}
	})
}

func runAgain(t *testing.T, asUser bool) {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run="+pattern)
	cmd.Env = append(os.Environ(), variable+"="+t.Name())
	if asUser && os.Geteuid() == 0 {
		// This user has no privilege, but owns root's files, and so can use the Pythons that root has installed.
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: 0, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getegid(), Size: 1}},
		}
	}
	output, err := cmd.CombinedOutput()
	switch {
	case err == nil && strings.Contains(string(output), "--- SKIP: "+t.Name()+" "):
		t.Skipf("%s", output)
	case err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" "):
		t.Errorf("%v\n%s", err, output)
	}
}

func forbid(t *testing.T, features []Feature) {
	const load, jump, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_K, unix.BPF_RET
	var filter []unix.SockFilter
	for _, feature := range features {
		for _, r := range rules[feature] {
			hasBits := unix.SockFilter{Code: jump | unix.BPF_JSET, K: r.bits, Jf: 1}
			if r.bits == 0 {
				hasBits.Jf = 0
			}
			filter = append(filter,
				unix.SockFilter{Code: load}, unix.SockFilter{Code: jump | unix.BPF_JEQ, K: r.call, Jf: 3},
				unix.SockFilter{Code: load, K: 16 + 8*r.argument}, hasBits,
				unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(r.errno)})
		}
	}
	filter = append(filter, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread() // Both calls must come from one thread. The second then reaches the others.
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP,
		unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
}
