package words

import (
	"fmt"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/results"
)

// FirstBad says in which release a regression began: "cuDNN 9.19.0", or else what is known of that.
// key is the comparison's By.
func FirstBad(key string, h *results.History) string { return releaseStep(key, h.Bad) }

// FirstMended says in which release a regression ended, as FirstBad does, or up to which it has not.
func FirstMended(key string, h *results.History) string {
	if h.Mended != nil {
		return releaseStep(key, *h.Mended)
	} else if h.Newest == h.Bad.To && len(h.UntriedNewer) > 0 {
		return "no later release was tried"
	}
	text := "not fixed in any release up to " + results.NameValue(key, h.Newest)
	if len(h.UntriedNewer) > 0 {
		text += "; not tried: " + Releases(h.UntriedNewer)
	}
	return text
}

func releaseStep(key string, s results.ReleaseStep) string {
	text := results.NameValue(key, s.To)
	if len(s.Untried) > 0 {
		text += " or an earlier one after " + s.From + "; not tried: " + Releases(s.Untried)
	}
	if len(s.Doubts) > 0 {
		text += "; not certain: " + strings.Join(s.Doubts, "; ")
	}
	return text
}

// Releases lists known releases that follow each other. A long run is given by its ends.
func Releases(versions []string) string {
	const most = 5
	if len(versions) <= most {
		return strings.Join(versions, ", ")
	}
	return fmt.Sprintf("the %s from %s to %s",
		phrase.Count(len(versions), "release"), versions[0], versions[len(versions)-1])
}
