package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/convcliff/convcliff/internal/host/child"
	"github.com/convcliff/convcliff/internal/host/relay"
)

// A Box is a program that runs in a sandbox.
type Box struct {
	// Copies is whether the program can write all over its working folder, on copies. If not, such writes may fail.
	Copies bool

	keeper  *exec.Cmd
	kill    func()
	control control
	asking  sync.Mutex
	relay   *relay.Relay // nil if the network is allowed
}

// Start runs a program with the path, arguments, environment, output and extra files of a command, which is not
// itself started. The program may really write in folder, which is deleted when it ends. The end of the context
// ends it. The caller must call [Box.Wait].
//
// Copies are prepared with most care for the working folder, and for paths in the environment and in named.
func Start(ctx context.Context, program *exec.Cmd, folder string, options Options, named ...string) (*Box, error) {
	if program.Err != nil {
		return nil, program.Err
	}
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return nil, err
	}
	s := setup{Options: options, Folder: folder, Files: len(program.ExtraFiles)}
	s.Wanted = wantedPaths(slices.Concat(named, program.Environ()))
	var needed uintptr
	if !options.AllowWrites {
		needed |= unix.CLONE_NEWNS
	}
	if !options.AllowNetwork {
		needed |= unix.CLONE_NEWNET
	}
	// A system may forbid one kind of namespace or all, and tells us only by failing.
	var b *Box
	var unprotected *Unprotected
	for _, s.Namespaces = range slices.Compact([]uintptr{needed, needed & unix.CLONE_NEWNS, 0}) {
		if b, err = startKeeper(ctx, program, s); err == nil {
			return b, nil
		}
		if unprotected == nil {
			unprotected, _ = errors.AsType[*Unprotected](err)
		}
	}
	if unprotected != nil {
		return nil, unprotected
	}
	return nil, err
}

func startKeeper(ctx context.Context, program *exec.Cmd, s setup) (*Box, error) {
	temporary, err := os.OpenFile(filepath.Dir(s.Folder), unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer temporary.Close()
	ours, theirs, err := newControl()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = []string{"convcliff-sandbox"}
	cmd.Env = append(os.Environ(), controlVariable+"="+strconv.Itoa(firstExtraFile+s.Files))
	cmd.Stdout, cmd.Stderr = program.Stdout, program.Stderr
	cmd.ExtraFiles = append(slices.Clone(program.ExtraFiles), theirs, temporary)
	cmd.SysProcAttr = inNamespaces(s.Namespaces)
	b := &Box{keeper: cmd, control: ours}
	b.kill, err = child.StartSupervisor(cmd)
	theirs.Close()
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	if err := b.launch(program, s); err != nil {
		b.kill()
		b.Wait()
		return nil, err
	}
	return b, nil
}

// inNamespaces returns the attributes of a process that starts in new namespaces, and may set them up.
func inNamespaces(flags uintptr) *syscall.SysProcAttr {
	uid, gid := os.Geteuid(), os.Getegid()
	if flags == 0 || uid == 0 { // In a user namespace, root could no longer read other users' files.
		return &syscall.SysProcAttr{Cloneflags: flags}
	}
	return &syscall.SysProcAttr{
		Cloneflags:  flags | unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, // to mount, and to start the loopback device
			unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN, // for overlays to copy files
		},
	}
}

// launch has the keeper set up the protection, and then start the program.
func (b *Box) launch(program *exec.Cmd, s setup) error {
	ready, proxy, err := b.ask(request{Setup: &s})
	if err != nil {
		return err
	}
	if ready.Unprotected != nil {
		return ready.Unprotected
	}
	b.Copies = ready.Copies
	run := command{Path: program.Path, Args: program.Args, Env: program.Environ()}
	if proxy != nil {
		defer proxy.Close()
		listener, err := net.FileListener(proxy)
		if err != nil {
			return err
		}
		if b.relay, err = relay.Start(listener, s.Folder, b.dialInside); err != nil {
			return errors.Join(err, listener.Close())
		}
		run.Env = append(run.Env, b.relay.Environment...)
	}
	_, _, err = b.ask(request{Run: &run})
	return err
}

func (b *Box) ask(question request) (answer reply, file *os.File, err error) {
	b.asking.Lock()
	defer b.asking.Unlock()
	if err = b.control.send(question, nil); err == nil {
		file, err = b.control.receive(&answer)
	}
	if err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return answer, file, err
}

// dialInside connects to a port on which the program itself listens.
func (b *Box) dialInside(address string) (net.Conn, error) {
	_, file, err := b.ask(request{Dial: address})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}

// Wait waits until the program and all that it started have ended, and returns how the program did.
func (b *Box) Wait() *os.ProcessState {
	_ = b.keeper.Wait() // The keeper ends as the program did.
	b.kill()
	_ = b.control.Close()
	if b.relay != nil {
		b.relay.Close()
	}
	return b.keeper.ProcessState
}

// Effects returns the files that differ in the program's view, and what was refused or held back since the last call.
func (b *Box) Effects() Effects {
	answer, _, _ := b.ask(request{Effects: true}) // A keeper that has ended has nothing to tell.
	if b.relay != nil {
		answer.Effects.HeldBack = append(b.relay.TakeHeldBack(), answer.Effects.HeldBack...)
	}
	return answer.Effects
}

// Reset drops the program's changes to files. Its processes must then enter their working folder again, by its path.
func (b *Box) Reset() error {
	if _, _, err := b.ask(request{Reset: true}); err != nil {
		return fmt.Errorf("drop the last run's files: %w", err)
	}
	return nil
}

// Path returns where this process finds the file that the program has at an absolute path without links.
func (b *Box) Path(path string) string {
	return fmt.Sprintf("/proc/%d/root%s", b.keeper.Process.Pid, path)
}
