package torch

import (
	"slices"
	"strings"
)

// Span spells a run of releases: "1.13.0 to 2.6.0".
func Span(from, to string) string {
	if from == to {
		return from
	}
	return from + " to " + to
}

// Ranges spells known releases, which are in order, as runs: "1.13.0 to 2.6.0 and 2.9.0 to 2.9.1".
func Ranges(versions []string) string {
	if len(versions) == 1 {
		return versions[0] // It may be newer than the known ones.
	}
	var runs []string
	from, all := "", Releases()
	for i, release := range all {
		if from == "" && slices.Contains(versions, release.Version) {
			from = release.Version
		}
		if from != "" && (i+1 == len(all) || !slices.Contains(versions, all[i+1].Version)) {
			runs, from = append(runs, Span(from, release.Version)), ""
		}
	}
	return strings.Join(runs, " and ")
}
