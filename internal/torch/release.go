package torch

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/version"
)

// None is the Version of the release that stands for bare cuDNN: no size limit, no
// allocator rounding, and the first allowed plan.
const None = "none"

// A Release is one version of PyTorch with its rules. Get it from [Lookup],
// [Releases] or [Newest]. Releases can be compared with ==.
type Release struct {
	Version    string // "2.10.0", or None
	CuDNN      string // in the default wheel, "9.10.2"; for None, in the newest release's
	LegacyAPI  bool   // it calls cuDNN's legacy API
	Assumed    bool   // it is newer than these rules, and has those of the nearest older release
	rules      *rules
	olderBuild string // the cuDNN that the default wheel was built against, where that is not CuDNN
}

// builtAgainst returns the cuDNN whose headers the default wheel was compiled with, as an ordinal.
func (r Release) builtAgainst() int { return ordinal(cmp.Or(r.olderBuild, r.CuDNN)) }

// Bare reports whether the release is [None].
func (r Release) Bare() bool { return r.Version == None }

// Releases returns every known release, oldest first, without [None].
func Releases() []Release { return slices.Clone(releases) }

// Newest returns the newest known release.
func Newest() Release { return releases[len(releases)-1] }

// Three numbers, a pre-release or post-release tag, and a local build, as torch.__version__ has them.
var versionText = regexp.MustCompile(`^v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?(?:[._-]?(?:a|b|rc|dev|post)\d*)*(?:\+[a-z0-9._-]+)?$`)

// Lookup finds a release by a name such as "2.9.0", "2.9" (its newest patch),
// "2.10.0+cu128", "2.17.0.dev20261201" or "none". A version past the known
// ones is Assumed. Any other name is bad input.
func Lookup(name string) (Release, error) {
	word := strings.ToLower(strings.TrimSpace(name))
	if word == None {
		return Release{Version: None, CuDNN: Newest().CuDNN, rules: bareRules}, nil
	}
	m := versionText.FindStringSubmatch(word)
	if m == nil {
		return Release{}, usererr.Unknown("PyTorch release", name, names())
	}
	n := version.Parts(strings.Join(m[1:], ".")) // An absent patch is 0.
	first := n[0]*1e6 + n[1]*1e3
	wanted := first + n[2]
	if m[3] == "" {
		wanted = first + 999
	}
	for _, r := range slices.Backward(releases) {
		at := ordinal(r.Version)
		switch {
		case at == wanted, m[3] == "" && first <= at && at < wanted:
			return r, nil
		case at < wanted && (at >= first || r == Newest()):
			r.Version, r.Assumed = spell(first+n[2]), true
			return r, nil
		case at < wanted:
			return Release{}, usererr.Unknown("PyTorch release", name, names())
		}
	}
	return Release{}, usererr.Errorf("PyTorch %s is older than the oldest known release; try 1.13, or none for bare cuDNN",
		phrase.Clip(word))
}

// names lists each minor release once, and None.
func names() []string {
	list := each.Map(releases, func(r Release) string { return r.Version[:strings.LastIndexByte(r.Version, '.')] })
	return append(slices.Compact(list), None)
}

// ordinal turns "9.10.2" into 9010002. It ignores a fourth part, and gives 0 for what is no version.
func ordinal(dotted string) (total int) {
	for _, n := range version.Parts(dotted) {
		total = total*1000 + min(n, 999)
	}
	return total
}

// spell undoes ordinal.
func spell(ordinal int) string {
	return fmt.Sprintf("%d.%d.%d", ordinal/1e6, ordinal/1e3%1e3, ordinal%1e3)
}

// Versions returns those of the known releases that pass a test, oldest first, or nil. A nil test passes all.
func Versions(test func(Release) bool) (versions []string) {
	for _, r := range releases {
		if test == nil || test(r) {
			versions = append(versions, r.Version)
		}
	}
	return versions
}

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
