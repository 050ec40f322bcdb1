package repro

import (
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/convcliff/convcliff/internal/each"
	shared "github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/results"
)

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

// anonymous returns text with nothing private. A report is for the public, so it has no user's or host's name either.
func anonymous(text string) string { return ownNames().ReplaceAllString(shared.Text(text), "…") }

// private returns a record whose free text is anonymous, outside any sweep.
func private(r results.Record) results.Record {
	r.Gaps, r.Env.ProfileFile = nil, ""
	r.Sweep, r.Plans = nil, slices.Clone(r.Plans)
	r.Reason, r.Warnings = anonymous(r.Reason), each.Map(r.Warnings, anonymous)
	for i := range r.Plans {
		r.Plans[i].Reason = anonymous(r.Plans[i].Reason)
	}
	return r
}
