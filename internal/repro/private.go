package repro

import (
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/convcliff/convcliff/results"
)

// folders matches the folders of an absolute path, of this machine or of the one that made a record.
var folders = regexp.MustCompile(`(^|[\s"'(=:,\[])(?:~\w*|[A-Za-z]:)?(?:[/\\][^\s/\\"',;()\[\]]+)+[/\\]`)

// ownNames matches this machine's name and its user's, as words.
var ownNames = sync.OnceValue(func() *regexp.Regexp {
	host, _ := os.Hostname() // With no name there is none to hide.
	short, _, _ := strings.Cut(host, ".")
	names := []string{host, short, os.Getenv("USER"), os.Getenv("LOGNAME")}
	if u, err := user.Current(); err == nil {
		names = append(names, u.Username)
	}
	pattern := `\z\A.` // nothing
	for _, name := range names {
		if len(name) > 1 {
			pattern += `|\b` + regexp.QuoteMeta(name) + `\b`
		}
	}
	return regexp.MustCompile(pattern)
})

// anonymous returns text with no folder, user name or host name.
func anonymous(text string) string {
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 {
		text = strings.ReplaceAll(text, home+"/", "/home/")
	}
	return ownNames().ReplaceAllString(folders.ReplaceAllString(text, "$1…/"), "…")
}

// private returns a record whose free text is anonymous, outside any sweep.
func private(r results.Record) results.Record {
	r.Gaps, r.Env.ProfileFile = nil, ""
	r.Sweep, r.Reason, r.Warnings, r.Plans = nil, anonymous(r.Reason), slices.Clone(r.Warnings), slices.Clone(r.Plans)
	for i := range r.Warnings {
		r.Warnings[i] = anonymous(r.Warnings[i])
	}
	for i := range r.Plans {
		r.Plans[i].Reason = anonymous(r.Plans[i].Reason)
	}
	return r
}
