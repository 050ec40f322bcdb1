package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// A view is the files as the program sees them, in the keeper's mount namespace.
//
// Safety comes from one step: every mount is made read-only. Overlays on top then let the program write, to copies.
// Where there can be none, a write fails and still harms nothing. For a user who is not root, that is:
//
//   - before Linux 5.11, unless the distribution has added it;
//   - in a folder with a mount somewhere below it, so such a folder's subfolders each get their own;
//   - for a file or folder whose owner or group is not the user's own, which the kernel will not copy. So the
//     folders on the way to those that are wanted are copied beforehand.
type view struct {
	setup
	working string                     // the working folder
	mounts  map[string]*mountinfo.Info // the uppermost at each path, as we found them
	folder  string                     // leads to the real Folder, whatever covers it
	stores  []string                   // where copies may be kept, best first: on disk, and in memory
	places  []string                   // the folders to cover with overlays
	sockets map[string]string          // what to mount at the path of each

	layers  []layer
	mounted []string // all that reset must unmount, in the order of mounting
	fresh   string   // the state of the layers before the program used them
}

// A layer holds the changes to one folder.
type layer struct{ place, changes string }

func newView(s setup) (*view, error) {
	v := &view{setup: s, mounts: map[string]*mountinfo.Info{}}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, err
	}
	for _, m := range mounts {
		v.mounts[m.Mountpoint] = m
	}
	if v.working, err = unix.Getwd(); err != nil {
		return nil, err
	}
	// From here on no mount passes between us and the system: a new one of its would be writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, err
	}
	if err := errors.Join(v.openFolder(), v.makeReadOnly()); err != nil {
		return nil, err
	}
	v.findPlaces("/", v.mounts["/"])
	v.findSockets()
	return v, v.cover()
}

// openFolder gives Folder a mount of its own, which stays writable, and sets up the stores in it.
func (v *view) openFolder() error {
	if err := unix.Mount(v.Folder, v.Folder, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	descriptor, err := unix.Open(v.Folder, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	v.folder = pathOf(descriptor)
	memory := v.folder + "/.memory"
	v.stores = []string{v.folder + "/.copies", memory + "/copies"}
	return errors.Join(os.MkdirAll(memory, 0o700), unix.Mount("tmpfs", memory, "tmpfs", 0, ""))
}

// A user may not drop these options from a mount, so they must be named again when it is changed.
var lockedOptions = map[string]uintptr{"nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC}

func (v *view) makeReadOnly() error {
	if v.mounts["/"] == nil {
		return errors.New("the root folder is not a mount")
	}
	for path, m := range v.mounts {
		if isWithin(path, "/proc") { // CUDA and others set their threads' names there.
			continue
		}
		flags := uintptr(unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY)
		for option := range strings.SplitSeq(m.Options, ",") {
			flags |= lockedOptions[option]
		}
		err := unix.Mount("", path, "", flags, "")
		// A mount that we cannot reach, as under another one, is out of the program's reach too.
		unreachable := []error{unix.ENOENT, unix.EACCES, unix.EINVAL, unix.ENOTDIR, unix.ESTALE, unix.ENOTCONN}
		if err != nil && !slices.Contains(unreachable, err) {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	return nil
}

// Overlays are made unasked only on these file systems, and only in folders with few entries:
// a cluster may have thousands of home folders, and servers that are slow to answer.
var localTypes = []string{"ext4", "ext3", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}

const mostEntries = 64

// findPlaces lists the largest folders at or under a path that hold no mount. m is the mount that the path is on.
func (v *view) findPlaces(path string, m *mountinfo.Info) {
	holdsMount := false
	for other := range v.mounts {
		holdsMount = holdsMount || other != path && isWithin(other, path)
	}
	if !holdsMount {
		if !strings.HasPrefix(m.Options, "ro") {
			v.places = append(v.places, path)
		}
		return
	}
	entries, _ := os.ReadDir(path) // What we cannot list stays read-only.
	for _, entry := range entries {
		inner := filepath.Join(path, entry.Name())
		if !entry.IsDir() || slices.Contains([]string{"/proc", "/sys", "/dev"}, inner) {
			continue
		}
		on := m
		if v.mounts[inner] != nil {
			on = v.mounts[inner]
		}
		isWanted := slices.ContainsFunc(v.Wanted, func(wanted string) bool { return isWithin(wanted, inner) })
		if isWanted || len(entries) <= mostEntries && slices.Contains(localTypes, on.FSType) {
			v.findPlaces(inner, on)
		}
	}
}

// findSockets decides what is to be at the path of each Unix socket that the system listens on.
// A read-only mount does not keep the program from a socket, and an overlay always does.
func (v *view) findSockets() {
	v.sockets = map[string]string{}
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/unix", os.Getppid()))
	for line := range strings.Lines(string(table)) {
		_, path, found := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if path = "/" + path; !found || v.sockets[path] != "" {
			continue
		}
		if info, err := os.Stat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
			continue
		}
		if v.AllowNetwork || isService(path) {
			if descriptor, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
				v.sockets[path] = pathOf(descriptor)
			}
		} else if original, err := filepath.EvalSymlinks(path); err == nil {
			v.sockets[original] = os.DevNull
		}
	}
}

func (v *view) mount(source, target, kind string, flags uintptr, options string) error {
	err := unix.Mount(source, target, kind, flags, options)
	if err == nil {
		v.mounted = append(v.mounted, target)
	}
	return err
}

// cover mounts all that the program may write to.
func (v *view) cover() error {
	for _, place := range v.places {
		v.overlay(place, v.stores)
	}
	if !v.overlay(sharedMemory, v.stores[1:]) {
		v.replaceSharedMemory()
	}
	for path, source := range v.sockets {
		if source != os.DevNull || !v.isCovered(path) {
			_ = v.mount(source, path, "", unix.MS_BIND, "") // The socket may be gone.
		}
	}
	v.fresh = v.state()
	return errors.Join(v.mount(v.folder, v.Folder, "", unix.MS_BIND, ""), os.Chdir(v.working))
}

func (v *view) isCovered(path string) bool {
	return slices.ContainsFunc(v.layers, func(l layer) bool { return isWithin(path, l.place) })
}

// overlay covers a folder, with its changes in the first store that the kernel takes. It refuses NFS, for one.
func (v *view) overlay(place string, stores []string) bool {
	original, err := unix.Open(place, unix.O_PATH|unix.O_CLOEXEC, 0) // Its name could be misread among the options.
	if err != nil {
		return false
	}
	defer unix.Close(original) //nolint:errcheck // Nothing was written.
	// With "volatile", unmounting does not wait for the disk. Only root may let folders be renamed.
	options := ",volatile,userxattr"
	if os.Geteuid() == 0 {
		options = ",volatile,redirect_dir=on"
	}
	for _, options := range []string{options, ""} { // Older kernels know neither.
		for _, store := range stores {
			own := store + "/" + strconv.Itoa(len(v.mounted))
			l := layer{place, own + "/changes"}
			paths := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s/work", pathOf(original), l.changes, own)
			if os.MkdirAll(own+"/work", 0o700) == nil && v.copyFolders(l) == nil &&
				v.mount("overlay", place, "overlay", 0, paths+options) == nil {
				v.layers = append(v.layers, l)
				return true
			}
			_ = os.RemoveAll(own) // If it stays, the next attempt fails and the place stays read-only.
		}
	}
	return false
}

// copyFolders makes a layer's own folder, and in it those on the way to each wanted one.
func (v *view) copyFolders(l layer) error {
	for _, wanted := range append([]string{l.place}, v.Wanted...) {
		if !isWithin(wanted, l.place) {
			continue
		}
		if err := os.MkdirAll(l.changes+wanted[len(l.place):], 0o700); err != nil {
			return err
		}
		for path := wanted; isWithin(path, l.place) && path != "/"; path = filepath.Dir(path) {
			var original unix.Stat_t
			if unix.Stat(path, &original) == nil {
				copied := l.changes + path[len(l.place):]
				_ = os.Chown(copied, int(original.Uid), int(original.Gid)) // Only root can give a folder away.
				_ = unix.Chmod(copied, original.Mode&0o7777|0o700)
			}
		}
	}
	return nil
}

// replaceSharedMemory gives the program a new /dev/shm, which data loaders need. The old files show in it, read-only.
func (v *view) replaceSharedMemory() {
	original, err := os.Open(sharedMemory)
	if err != nil {
		return
	}
	defer original.Close()
	if v.mount("tmpfs", sharedMemory, "tmpfs", 0, "") != nil {
		return
	}
	entries, _ := original.ReadDir(0)
	for _, entry := range entries {
		target := filepath.Join(sharedMemory, entry.Name())
		if entry.IsDir() && os.Mkdir(target, 0o700) == nil ||
			entry.Type().IsRegular() && os.WriteFile(target, nil, 0o600) == nil {
			// The new mount is read-only, as its source is. Should it fail, the program finds an empty file.
			_ = unix.Mount(pathOf(int(original.Fd()))+"/"+entry.Name(), target, "", unix.MS_BIND|unix.MS_REC, "")
		}
	}
}

// copiesWorkingFolder is whether the working folder has an overlay that can copy what the user may write there.
func (v *view) copiesWorkingFolder() bool {
	if !v.isCovered(v.working) {
		return false
	}
	if os.Geteuid() == 0 {
		return true
	}
	folder, err := os.Open(v.working)
	if err != nil {
		return false
	}
	defer folder.Close()
	entries, _ := folder.Readdir(mostEntries)
	return !slices.ContainsFunc(entries, func(entry fs.FileInfo) bool {
		owners, _ := entry.Sys().(*syscall.Stat_t)
		if int(owners.Uid) == os.Geteuid() {
			return int(owners.Gid) != os.Getegid()
		}
		return entry.Mode().Type() != fs.ModeSymlink && entry.Mode()&0o022 != 0
	})
}

// walk visits all that the layers hold, by the paths that the program sees. A removal shows as a device.
func (v *view) walk(visit func(path string, info fs.FileInfo)) {
	for _, l := range v.layers {
		_ = filepath.Walk(l.changes, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				visit(l.place+path[len(l.changes):], info)
			}
			return nil
		})
	}
}

// state returns a text that differs after any change.
func (v *view) state() string {
	var text strings.Builder
	v.walk(func(path string, info fs.FileInfo) { fmt.Fprintln(&text, path, info.Mode(), info.ModTime()) })
	return text.String()
}

// changed lists the files that the program wrote or removed, but not its workers' shared memory.
func (v *view) changed() (paths []string) {
	v.walk(func(path string, info fs.FileInfo) {
		if !info.IsDir() && (!isWithin(path, sharedMemory) || isWithin(v.working, sharedMemory)) {
			paths = listOnce(paths, path)
		}
	})
	return paths
}

// reset drops all changes.
func (v *view) reset() error {
	if v.isCovered(sharedMemory) && v.state() == v.fresh {
		return nil
	}
	if err := v.uncover(); err != nil {
		return err
	}
	return v.cover()
}

func (v *view) uncover() (err error) {
	for _, target := range slices.Backward(v.mounted) {
		// The program may have removed the path, and with it the mount.
		if failed := unix.Unmount(target, unix.MNT_DETACH); failed != unix.ENOENT && failed != unix.EINVAL {
			err = errors.Join(err, failed)
		}
	}
	v.mounted, v.layers = nil, nil
	for _, store := range v.stores {
		err = errors.Join(err, os.RemoveAll(store))
	}
	return err
}

// release unmounts all that would keep Folder from being deleted.
func (v *view) release() {
	_ = errors.Join(v.uncover(), unix.Unmount(v.Folder, unix.MNT_DETACH)) // At worst, an empty folder is left.
}
