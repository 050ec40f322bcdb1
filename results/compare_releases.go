package results

import (
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
)

// cudnnReleases are those that convcliff can install, oldest first. A test holds them to cudnnlib's table,
// which this package may not import.
var cudnnReleases = []string{
	"8.9.0", "8.9.1", "8.9.2", "8.9.4", "8.9.5", "8.9.6", "8.9.7", "9.0.0", "9.1.0", "9.1.1", "9.2.0", "9.2.1", "9.3.0",
	"9.4.0", "9.5.0", "9.5.1", "9.6.0", "9.7.0", "9.7.1", "9.8.0", "9.9.0", "9.10.0", "9.10.1", "9.10.2", "9.11.0",
	"9.11.1", "9.12.0", "9.13.0", "9.13.1", "9.14.0", "9.15.0", "9.15.1", "9.16.0", "9.17.0", "9.17.1", "9.18.0",
	"9.18.1", "9.19.0", "9.19.1", "9.20.0", "9.21.0", "9.21.1", "9.22.0", "9.23.0", "9.23.1", "9.23.2", "9.24.0",
	"9.24.1", "9.25.1", "9.26.0", "9.26.1", "9.27.0", "9.28.0", "9.28.1", "9.29.0",
}

// knownReleases returns those of the key "cudnn" or "torch", oldest first, and nil for another key.
func knownReleases(key string) (versions []string) {
	switch key {
	case "cudnn":
		return cudnnReleases
	case "torch":
		for _, release := range torch.Releases() {
			versions = append(versions, release.Version)
		}
	}
	return versions
}

// releasesBetween returns the known releases after one and before another, and never nil. An empty end is open.
func releasesBetween(key, after, before string) []string {
	between := []string{}
	for _, release := range knownReleases(key) {
		if version.Compare(after, release) < 0 && (before == "" || version.Compare(release, before) < 0) {
			between = append(between, release)
		}
	}
	return between
}

// isRelease tells a version from a word such as "none" or "off".
func isRelease(value string) bool { return version.Parts(value)[0] > 0 }

// unknownReleases says why a release between two may be missing from those that are known, or returns "".
func unknownReleases(key, older, newer string) string {
	known := knownReleases(key)
	oldest, newest := known[0], known[len(known)-1]
	switch {
	case version.Compare(newer, newest) > 0:
		return "convcliff knows no release after " + NameValue(key, newest)
	case version.Compare(older, oldest) < 0:
		return "convcliff knows no release before " + NameValue(key, oldest)
	}
	return ""
}
