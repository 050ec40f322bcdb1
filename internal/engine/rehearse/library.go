package rehearse

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/host/cublaslt"
	"github.com/convcliff/convcliff/internal/host/cudnnlib"
	"github.com/convcliff/convcliff/internal/host/lostconfigs"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
)

//go:generate go run ./generate

//go:embed standin
var source embed.FS

//go:embed built
var built embed.FS

// libraryName is the stand-in's file in its folder. The other names are links to it.
const libraryName = "libconvcliff_rehearsal.so"

// Triton links its launchers against libcuda.so.
var otherNames = []string{"libcuda.so.1", "libcuda.so", "libnvidia-ml.so.1"}

// -O2 is needed by dlopen in standin/cublaslt.c.
var compilerFlags = []string{"-std=gnu11", "-O2", "-shared", "-fPIC", "-s", "-Wl,-soname,libcuda.so.1,-Bsymbolic"}

// sourceFiles returns the stand-in's files by name.
func sourceFiles() map[string][]byte {
	files := map[string][]byte{
		"cublaslt.h": cublaslt.Source, "listen.h": []byte(lostconfigs.Listen), "restore.h": []byte(lostconfigs.Restore),
	}
	entries, _ := source.ReadDir("standin") // It is embedded.
	for _, entry := range entries {
		files[entry.Name()], _ = source.ReadFile("standin/" + entry.Name())
	}
	return files
}

// buildName differs with the source and the processor, so that a library made from other source is never used.
func buildName() string {
	digest := sha256.Sum256(fmt.Append(nil, compilerFlags, sourceFiles())) // fmt prints maps in order.
	return fmt.Sprintf("%s-%.8x", runtime.GOARCH, digest)
}

// Compile compiles the stand-in with $CC, or else cc, and any further flags. It returns the library's contents.
func Compile(ctx context.Context, flags ...string) ([]byte, error) {
	folder, err := os.MkdirTemp("", "convcliff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder) //nolint:errcheck // What is left is in the system's temporary folder.
	for name, text := range sourceFiles() {
		if err := os.WriteFile(filepath.Join(folder, name), text, 0o600); err != nil {
			return nil, err
		}
	}
	units, _ := fs.Glob(os.DirFS(folder), "*.c") // The pattern is valid.
	cc := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	command := slices.Concat(cc, compilerFlags, flags, units, []string{"-o", libraryName, "-ldl", "-lpthread"})
	compiler := exec.CommandContext(ctx, command[0], command[1:]...)
	compiler.Dir = folder
	if said, err := compiler.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", command[0], err, bytes.TrimSpace(said[max(len(said)-2000, 0):]))
	}
	return os.ReadFile(filepath.Join(folder, libraryName))
}

// Generate replaces the libraries in the folder that this package embeds with one made from today's source.
func Generate(ctx context.Context, folder string) error {
	library, err := Compile(ctx)
	if err != nil {
		return err
	}
	old, _ := filepath.Glob(filepath.Join(folder, "*.so")) // The pattern is valid.
	for _, path := range old {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(folder, buildName()+".so"), library, 0o666)
}

// installed returns the folder of convcliff's cache that holds the stand-in, having put it there if need be.
func installed(ctx context.Context) (string, error) {
	cache, err := cudnnlib.Cache()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "rehearsal", buildName())
	if strings.ContainsAny(folder, ":;") {
		return "", usererr.Errorf("libraries cannot be loaded from %s, whose name has a colon or a semicolon; "+
			"set CONVCLIFF_CACHE to another folder", phrase.Printable(cache))
	}
	if holdsLibrary(folder) {
		return folder, nil
	}
	library, err := built.ReadFile("built/" + buildName() + ".so")
	if err != nil {
		library, err = Compile(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("this convcliff was built without `go generate`, so its first rehearsal needs a C compiler; "+
			"install gcc, set CC, or use a release: %w", err)
	}
	err = Install(folder, library)
	if err != nil && !holdsLibrary(folder) { // Another process may have been first.
		return "", fmt.Errorf("write to the cache, which CONVCLIFF_CACHE can move: %w", err)
	}
	return folder, nil
}

func holdsLibrary(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, libraryName))
	return err == nil
}

// Install makes a folder that holds a compiled stand-in under all its names. It appears whole or not at all.
func Install(folder string, library []byte) error {
	if err := os.MkdirAll(filepath.Dir(folder), 0o777); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(folder), ".draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft) //nolint:errcheck // It is gone if all went well.
	err = errors.Join(os.Chmod(draft, 0o755), os.WriteFile(filepath.Join(draft, libraryName), library, 0o755))
	for _, name := range otherNames {
		err = errors.Join(err, os.Symlink(libraryName, filepath.Join(draft, name)))
	}
	if err != nil {
		return err
	}
	return os.Rename(draft, folder)
}
