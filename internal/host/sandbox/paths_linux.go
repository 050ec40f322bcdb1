package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	sharedMemory = "/dev/shm"
	mostListed   = 100 // in each list of Effects
)

// isWithin is whether a path is a folder or is under it. Both are clean and absolute.
func isWithin(path, folder string) bool {
	return folder == "/" || path == folder || strings.HasPrefix(path, folder+"/")
}

// pathOf returns a path that leads to an open file, whatever has been mounted over it since.
func pathOf(descriptor int) string { return fmt.Sprintf("/proc/self/fd/%d", descriptor) }

// listOnce adds an item to one of the lists of Effects.
func listOnce(list []string, item string) []string {
	if len(list) >= mostListed || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// wantedPaths returns the working folder, and the existing folders that words such as "out/run" or "DIR=/data" lead
// into. Looking them up also mounts those that are mounted on demand, which cannot happen later inside the sandbox.
func wantedPaths(words []string) []string {
	var folders []string
	for _, word := range append(words, ".") {
		path, err := filepath.Abs(word[strings.LastIndexByte(word, '=')+1:])
		if err != nil {
			continue
		}
		for ; path != "/"; path = filepath.Dir(path) {
			if _, err := os.Stat(path + "/."); err == nil {
				break
			}
		}
		if path, err = filepath.EvalSymlinks(path); err == nil && path != "/" && !slices.Contains(folders, path) {
			folders = append(folders, path)
		}
	}
	return folders
}

// isService is whether a Unix socket belongs to the NVIDIA driver, or looks up users' names. Those stay in reach.
func isService(path string) bool {
	return slices.ContainsFunc([]string{"/run/nvidia", "/nvidia-mps/", "/sss/pipes/", "/nscd/", "/systemd/userdb/"},
		func(part string) bool { return strings.Contains(path, part) })
}
