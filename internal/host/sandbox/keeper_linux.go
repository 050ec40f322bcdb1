package sandbox

import (
	"bytes"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	controlVariable = "CONVCLIFF_SANDBOX" // makes a process a keeper, and holds its control socket's descriptor
	firstExtraFile  = 3
)

// Any program that imports this package can be its own keeper.
func init() {
	if descriptor, err := strconv.Atoi(os.Getenv(controlVariable)); err == nil {
		keep(descriptor)
	}
}

// A keeper is the process that confines the program, and is its parent.
type keeper struct {
	setup
	view    *view    // nil without a mount namespace
	monitor *monitor // nil if the kernel has none
	// temporary is a descriptor of the folder that holds Folder. Our parent opened it, so our mounts do not affect it.
	temporary int
	busy      sync.Mutex // held for each request, and for good while we clear up
	// onThread runs a function on the thread whose restrictions the program is to inherit.
	onThread func(func() error) error
	started  chan int // gets the program's process ID
}

// keep answers requests until the program ends or we are told to stop, clears up, and exits as the program did.
func keep(descriptor int) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	c, err := openControl(descriptor)
	var first request
	if err == nil {
		_, err = c.receive(&first)
	}
	if err != nil {
		os.Exit(1)
	}
	k := &keeper{setup: *first.Setup, temporary: descriptor + 1, started: make(chan int, 1)}
	for inherited := firstExtraFile; inherited <= descriptor+2; inherited++ { // The last is package child's.
		unix.CloseOnExec(inherited)
	}
	go func() {
		for question, err := first, error(nil); err == nil; _, err = c.receive(&question) {
			answer, file, err := k.answer(question)
			if err != nil {
				answer.Error = err.Error()
			}
			_ = c.send(answer, file) // If the parent is gone, the next receive fails.
			file.Close()
			question = request{}
		}
		stop <- syscall.SIGTERM
	}()
	var status unix.WaitStatus
	select {
	case program := <-k.started:
		status = supervise(program, stop)
	case <-stop:
	}
	k.clearUp()
	exitLike(status)
}

func (k *keeper) answer(question request) (answer reply, file *os.File, err error) {
	k.busy.Lock()
	defer k.busy.Unlock()
	switch {
	case question.Setup != nil:
		answer, file, err = k.confine()
		if k.view != nil && (err != nil || answer.Unprotected != nil) {
			k.view.release() // Another keeper may try next, in the same folder.
		}
	case question.Run != nil:
		err = k.onThread(func() error { return k.run(*question.Run) })
	case question.Dial != "":
		file, err = k.dial(question.Dial)
	case question.Effects:
		if k.monitor != nil {
			answer.Effects = k.monitor.takeEffects()
		}
		if k.view != nil {
			answer.Effects.Changed = k.view.changed()
		}
	case question.Reset && k.view != nil:
		err = k.view.reset()
	}
	return answer, file, err
}

// confine sets up the protection. It returns the socket on which the program's proxy is to listen, if it needs one.
func (k *keeper) confine() (answer reply, proxy *os.File, err error) {
	hasView, hasNetwork := k.Namespaces&unix.CLONE_NEWNS != 0, k.Namespaces&unix.CLONE_NEWNET != 0
	if hasView {
		if k.view, err = newView(k.setup); err != nil {
			return answer, nil, err
		}
		answer.Copies = k.view.copiesWorkingFolder()
	}
	if hasNetwork {
		if err := startLoopback(); err != nil {
			return answer, nil, err
		}
	}
	lacks := Unprotected{Files: !k.AllowWrites && !hasView, Network: !k.AllowNetwork && !hasNetwork}
	k.onThread = newThread()
	if lacks.Files || !k.AllowNetwork {
		g := newMonitor(k.Folder, lacks.Files, !k.AllowNetwork)
		switch err := k.onThread(g.install); {
		case err == nil:
			k.monitor = g
		case lacks.Files || lacks.Network:
			return reply{Unprotected: &lacks}, nil, nil
		default:
			k.onThread = newThread() // The first may have a filter that does not work.
		}
	}
	if k.AllowNetwork {
		return answer, nil, nil
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return answer, nil, err
	}
	defer listener.Close() //nolint:errcheck // Nothing is lost if that fails.
	if address, isTCP := listener.Addr().(*net.TCPAddr); isTCP && k.monitor != nil {
		k.monitor.admitProxy(address.AddrPort())
	}
	proxy, err = listener.File()
	return answer, proxy, err
}

// newThread returns a function that runs others, all on one thread that does nothing else.
func newThread() func(func() error) error {
	work, done := make(chan func() error), make(chan error)
	go func() {
		runtime.LockOSThread()
		for f := range work {
			done <- f()
		}
	}()
	return func(f func() error) error {
		work <- f
		return <-done
	}
}

func startLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket) //nolint:errcheck // Nothing was written.
	device, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	device.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, device)
}

func (k *keeper) run(c command) error {
	// The program gets none of our capabilities, and its orphans become our children.
	_ = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) // Without the call, we have none.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Env: c.Env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	for i := range k.Files {
		file := os.NewFile(uintptr(firstExtraFile+i), "inherited")
		defer file.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	k.started <- cmd.Process.Pid
	return nil
}

// dial connects to a port of this host, if it is the program that listens there.
func (k *keeper) dial(address string) (*os.File, error) {
	to, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if k.Namespaces&unix.CLONE_NEWNET == 0 && !k.monitor.ownsPort(to.AddrPort()) {
		return nil, unix.ECONNREFUSED
	}
	conn, err := net.DialTimeout("tcp", to.String(), 5*time.Second)
	if err != nil {
		return nil, err
	}
	defer conn.Close()                //nolint:errcheck // Nothing is lost if that fails.
	return conn.(*net.TCPConn).File() //nolint:errcheck // A TCP connection has this type.
}

// supervise waits for the program's end, or for a signal to stop it. Then it ends every descendant, even one that
// has left the process group as a daemon does.
func supervise(program int, stop <-chan os.Signal) (status unix.WaitStatus) {
	go func() {
		<-stop
		killChildren()
	}()
	for ended := 0; ended != program; {
		ended, _ = unix.Wait4(-1, &status, 0, nil)
	}
	for {
		killChildren()
		if _, err := unix.Wait4(-1, nil, 0, nil); errors.Is(err, unix.ECHILD) {
			return status
		}
	}
}

func killChildren() {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:]) // The name, in brackets, may hold anything.
		if len(fields) > 1 && string(fields[1]) == strconv.Itoa(os.Getpid()) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			_ = unix.Kill(pid, unix.SIGKILL) // It may have ended by itself.
		}
	}
}

// clearUp deletes what was really written. We do it, and not our parent, since that may have been killed.
func (k *keeper) clearUp() {
	k.busy.Lock()
	killChildren() // The program may have started as we were told to stop.
	if k.monitor != nil {
		k.monitor.removeSharedMemory()
	}
	if k.view != nil {
		k.view.release()
	}
	folder := pathOf(k.temporary) + "/" + filepath.Base(k.Folder)
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // The program may have left folders that are read-only.
		}
		return nil
	})
	_ = os.RemoveAll(folder) // What is left is in the system's temporary folder.
}

func exitLike(status unix.WaitStatus) {
	if status.Signaled() {
		var byDefault [8]uint64 // A struct sigaction of zeros. Go has no other way to remove its own handlers.
		_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION,
			uintptr(status.Signal()), uintptr(unsafe.Pointer(&byDefault)), 0, 8, 0, 0)
		_ = unix.Tgkill(os.Getpid(), unix.Gettid(), status.Signal())
	}
	os.Exit(status.ExitStatus())
}
