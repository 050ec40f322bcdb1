package cudnnlib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

var versionText = regexp.MustCompile(`^[1-9]\d?(\.(0|[1-9]\d{0,3})){0,3}$`)

// IsVersion reports whether text is spelt as a cuDNN version, such as "9", "9.20" or "9.10.2.21".
func IsVersion(text string) bool { return versionText.MatchString(text) }

// AnyCUDA leaves the choice of a build to [InstallFor].
const AnyCUDA = 0

// InstallFor puts the newest cuDNN that matches wanted into the cache, with
// cuBLAS and NVRTC, unless the cache has a match already. For AnyCUDA it takes a CUDA 12
// build where any tool on PATH can get one. Progress goes to log.
//
// An install appears whole or not at all, and installs into one cache take turns.
func InstallFor(ctx context.Context, wanted string, cuda int, log io.Writer) (Library, error) {
	if !IsVersion(wanted) {
		return Library{}, usererr.Errorf("%q is not a cuDNN version; write it like 9.10.2 or 9.20", phrase.Clip(wanted))
	}
	if version.Before(wanted, "8") {
		return Library{}, usererr.Errorf("cuDNN %s is too old: convcliff plans with 9.8 or later, "+
			"and measures with 8 or later", wanted)
	}
	majors := cudaMajors(wanted)
	if cuda != AnyCUDA {
		if !slices.Contains(majors, cuda) {
			return Library{}, usererr.Errorf("cuDNN %s has no build for CUDA %d; try CUDA %d", wanted, cuda, majors[0])
		}
		majors = []int{cuda}
	}
	if lib, found := inCache(wanted, cuda); found {
		return lib, nil
	}
	if runtime.GOOS != "linux" {
		return Library{}, fmt.Errorf("convcliff runs cuDNN only on Linux, and this is %s", runtime.GOOS)
	}
	tries := attempts(wanted, majors)
	if len(tries) == 0 {
		return Library{}, errors.New("installing cuDNN needs micromamba, mamba, conda, uv or pip, and none is on PATH")
	}
	cache, err := Cache()
	if err != nil {
		return Library{}, err
	}
	root := filepath.Join(cache, "cudnn")
	lock, err := takeTurn(ctx, root, log)
	if lock != nil {
		defer lock.Close() //nolint:errcheck // The lock ends with the process at the latest.
	}
	if err != nil {
		return Library{}, err
	}
	if lib, found := inCache(wanted, cuda); found {
		return lib, nil
	}

	var failures strings.Builder
	for _, try := range tries {
		fmt.Fprintf(log, "Asking %s for cuDNN %s, built for CUDA %d (a download of up to 2 GiB)\n",
			try.tool, wanted, try.cuda)
		lib, err := installWith(ctx, try, wanted, root)
		if err == nil {
			fmt.Fprintf(log, "Installed cuDNN %s\n", lib.Version)
			if try.cuda >= 13 && cuda == AnyCUDA {
				fmt.Fprintln(log, "No CUDA 12 build could be had. This one plans anywhere, and measures with driver 580 or later.")
			}
			return lib, nil
		} else if ctx.Err() != nil {
			return Library{}, ctx.Err()
		}
		fmt.Fprintf(&failures, "\n  %s, CUDA %d: %v", try.tool, try.cuda, err)
	}
	return Library{}, fmt.Errorf("could not install cuDNN %s:%s", wanted, failures.String())
}

func inCache(version string, cuda int) (Library, bool) {
	libs := slices.DeleteFunc(cached(), func(lib Library) bool { return cuda != AnyCUDA && lib.CUDA != cuda })
	return Match(libs, version)
}

// takeTurn locks root until the returned file is closed, and clears away what a killed install left.
func takeTurn(ctx context.Context, root string, log io.Writer) (io.Closer, error) {
	path := filepath.Join(root, ".lock")
	if err := cmp.Or(os.MkdirAll(root, 0o755), os.WriteFile(path, nil, 0o666)); err != nil {
		return nil, fmt.Errorf("cannot write the cache (%w); CONVCLIFF_CACHE names another folder", err)
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDWR)) // NFS needs the file open for writing.
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintln(log, "Waiting for another install to finish")
		locked, _ = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if locked { // Some cluster file systems have no locks. The final rename still keeps installs whole.
		for _, stale := range glob(root, partialPattern) {
			_ = os.RemoveAll(stale) // What stays only takes room.
		}
	}
	return lock, ctx.Err()
}

const partialPattern = ".partial-*"

// installWith fills a hidden folder, checks it, and only then gives it its name.
func installWith(ctx context.Context, try attempt, version, root string) (Library, error) {
	partial, err := os.MkdirTemp(root, partialPattern)
	if err != nil {
		return Library{}, err
	}
	defer func() { _ = os.RemoveAll(partial) }() // The next install clears what stays.
	prefix := filepath.Join(partial, "prefix")
	if err := try.run(ctx, prefix, partial); err != nil {
		return Library{}, err
	}
	lib, found := Match(under(prefix, FromCache), version)
	if !found {
		return Library{}, errors.New("its packages hold no such cuDNN")
	}
	for _, need := range []string{"libcublasLt", "libnvrtc"} {
		if len(glob(prefix, "lib/"+need+".so.*"))+len(glob(prefix, "nvidia/*/lib/"+need+".so.*")) == 0 {
			return Library{}, fmt.Errorf("its packages hold no %s", need)
		}
	}
	final := filepath.Join(root, cmp.Or(lib.Build, lib.Version))
	if other, found := Match(under(final, FromCache), version); found && other.CUDA != lib.CUDA {
		final += fmt.Sprint("-cuda", try.cuda)
	}
	renameErr := os.Rename(prefix, final)
	lib, found = Match(under(final, FromCache), version)
	if !found {
		return Library{}, fmt.Errorf("%s holds no working cuDNN; remove it and try again (%w)", final, renameErr)
	}
	return lib, nil
}
