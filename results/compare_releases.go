package results

import (
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/torch"
	"github.com/convcliff/convcliff/internal/version"
)

// knownReleases returns those of the key "cudnn" or "torch", oldest first, and nil for another key.
func knownReleases(key string) []string {
	switch key {
	case "cudnn":
		return version.CuDNNReleases()
	case "torch":
		return torch.Versions(nil)
	}
	return nil
}

// ReleasesBetween returns the known releases of "cudnn" or "torch" after one and before another, and never nil.
// An empty end is open.
func ReleasesBetween(key, after, before string) []string {
	return append([]string{}, each.Keep(knownReleases(key), func(release string) bool {
		return version.Compare(after, release) < 0 && (before == "" || version.Compare(release, before) < 0)
	})...)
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
