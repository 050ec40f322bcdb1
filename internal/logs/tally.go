package logs

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// Limits on what is kept of a log.
const (
	maxConvolutions = 100_000
	maxOmissions    = 1000 // The rest are only counted.
	maxDifferences  = 8    // of one convolution
	maxWarnings     = 20
)

func tooMany(name string) error {
	return usererr.Errorf("%s has more distinct convolutions than the limit of %d", name, maxConvolutions)
}

// A tally gathers what one reader finds.
type tally struct {
	format format
	log    Log
	// isSeen is true once the text has shown itself to be of this format, if only by a heading.
	isSeen      bool
	isOverLimit bool

	convolutions map[string]int // from a case, spelled, to its place in the log
	omissions    map[omissionKey]int
	unlisted     int // omitted calls past maxOmissions
	card         card
}

type omissionKey struct{ what, reason string }

func newTally(f format) *tally {
	return &tally{
		format:       f,
		log:          Log{Format: f.id, Kind: f.kind, Torch: "none"},
		convolutions: map[string]int{},
		omissions:    map[omissionKey]int{},
	}
}

// worth ranks the tallies of one text. It is 0 for one that found nothing.
func (t *tally) worth() int {
	switch {
	case len(t.log.Convolutions) > 0:
		return 3
	case len(t.log.Omissions) > 0:
		return 2
	case t.isSeen:
		return 1
	}
	return 0
}

// A placed is a call whose case has been looked up, so that more like it can be counted quickly.
type placed struct {
	// place is that of its case in the log, or -1 if it has none.
	place       int
	differences []string
	omission    omissionKey
}

// add counts one call, as a convolution or as an omission. It returns the place of its case in the log, or -1.
func (t *tally) add(c *call, line int) int {
	p := t.place(c, line)
	t.count(p, c, line)
	return p.place
}

// place finds a call's case in the log, or adds it. The call must then be counted.
func (t *tally) place(c *call, line int) placed {
	one, differences, err := c.toCase()
	if err != nil {
		return placed{place: -1, omission: omissionKey{c.String(), err.Error()}}
	}
	key := one.String()
	place, isKnown := t.convolutions[key]
	if !isKnown {
		if len(t.log.Convolutions) == maxConvolutions {
			t.isOverLimit = true
			return placed{place: -1}
		}
		place = len(t.log.Convolutions)
		t.convolutions[key] = place
		t.log.Convolutions = append(t.log.Convolutions, Convolution{Case: one, Line: line})
	}
	return placed{place: place, differences: differences}
}

// count takes a call's stage, plan, workspace and failure.
func (t *tally) count(p placed, c *call, line int) {
	if p.place < 0 {
		t.omit(p.omission.what, p.omission.reason, line)
		return
	}
	known := &t.log.Convolutions[p.place]
	further := slices.Index(stages, c.stage) - slices.Index(stages, known.Stage)
	if further < 0 {
		return
	}
	if further > 0 {
		*known = Convolution{Case: known.Case, Line: known.Line, Stage: c.stage}
	}
	known.Count++
	known.Failure = c.failure
	if c.plan != "" {
		known.HasSeveralPlans = known.HasSeveralPlans || known.Plan != "" && known.Plan != c.plan
		known.Plan, known.WorkspaceBytes = c.plan, c.workspace
	}
	for _, difference := range p.differences {
		if len(known.Differences) < maxDifferences && !slices.Contains(known.Differences, difference) {
			known.Differences = append(known.Differences, difference)
		}
	}
}

// omit counts one convolution of which no case can be made.
func (t *tally) omit(what, reason string, line int) {
	t.log.IsPartial = true
	key := omissionKey{what, reason}
	place, isKnown := t.omissions[key]
	switch {
	case isKnown:
		t.log.Omissions[place].Count++
	case len(t.log.Omissions) == maxOmissions:
		t.unlisted++
	default:
		t.omissions[key] = len(t.log.Omissions)
		t.log.Omissions = append(t.log.Omissions, Omission{What: what, Reason: reason, Line: line, Count: 1})
	}
}

func (t *tally) warn(text string) {
	if len(t.log.Warnings) < maxWarnings && !slices.Contains(t.log.Warnings, text) {
		t.log.Warnings = append(t.log.Warnings, text)
	}
}

// setCuDNN notes the version that wrote the log. Of several, the first holds.
func (t *tally) setCuDNN(version string) {
	t.log.CuDNN = cmp.Or(t.log.CuDNN, version)
	if version != t.log.CuDNN {
		t.warn(fmt.Sprintf("it is from several versions of cuDNN; the first, %s, is taken for all, though plans "+
			"may be those of %s", t.log.CuDNN, version))
	}
}

// setCard notes the card that the program ran on. Of several models, the first holds.
func (t *tally) setCard(c card) {
	t.card = cmp.Or(t.card, c)
	if c.deviceVer != t.card.deviceVer || c.sms != t.card.sms {
		t.warn("it tells of several models of card; the first is taken for all")
	}
}

// finish returns the log, or why it gives no case.
func (t *tally) finish(name string) (*Log, error) {
	const mostShown = 5
	log := &t.log
	if t.isOverLimit {
		return nil, tooMany(name)
	}
	if t.unlisted > 0 {
		log.Warnings = append(log.Warnings, fmt.Sprintf("left out %s, past the limit of %d that are listed",
			phrase.Count(t.unlisted, "more call"), maxOmissions))
	}
	if t.card != (card{}) {
		log.Device = t.card.device()
		if log.Device == "" {
			t.warn(fmt.Sprintf("its card, of compute capability %d.%d, is none that can be planned for",
				t.card.deviceVer/100, t.card.deviceVer%100/10))
		}
	}
	for i := range log.Convolutions {
		if c := &log.Convolutions[i]; c.Stage == Built && c.HasSeveralPlans {
			c.Plan, c.WorkspaceBytes = "", nil // Nothing tells which was kept.
		}
	}
	if len(log.Convolutions) > 0 {
		return log, nil
	}
	text := fmt.Sprintf("%s is %s with no convolution in it; %s", name, log.Kind, t.format.ifEmpty)
	if len(log.Omissions) > 0 {
		text = fmt.Sprintf("%s is %s, but none of its convolutions makes a case:", name, log.Kind)
	}
	for _, o := range log.Omissions[:min(len(log.Omissions), mostShown)] {
		text += "\n  " + o.String()
	}
	if len(log.Omissions) > mostShown {
		text += fmt.Sprintf("\n  and %d more", len(log.Omissions)-mostShown)
	}
	for _, warning := range log.Warnings {
		text += "\n  " + warning
	}
	if len(log.Shapeless) > 0 {
		log.Omissions = slices.DeleteFunc(log.Omissions, func(o Omission) bool { return o.Reason == noShapes })
		notes := log.Notes()
		return nil, &NoShapesError{log.Shapeless, notes[:min(len(notes), mostShown)], usererr.Errorf("%s", text)}
	}
	return nil, usererr.Errorf("%s", text)
}

// A card is a GPU as a log describes it.
type card struct {
	name       string // as CUDA reports it, or ""
	deviceVer  int    // 860 for compute capability 8.6
	sms        int
	totalBytes int64
}

// device names the built-in profile of the card's model, or else one made of its figures. It is "" if neither serves.
func (c card) device() string {
	distance := func(p devices.Profile) int64 { return units.Distance(p.TotalBytes, c.totalBytes) }
	alike := each.Keep(devices.All(), func(p devices.Profile) bool {
		return p.DeviceVer == c.deviceVer && p.SMs == c.sms && distance(p) <= p.TotalBytes/20
	})
	ownName := devices.NameOf(phrase.Clip(c.name), c.totalBytes)
	if slices.ContainsFunc(alike, func(p devices.Profile) bool { return p.Name == ownName }) {
		return ownName
	}
	if len(alike) > 0 {
		return slices.MinFunc(alike, func(a, b devices.Profile) int { return cmp.Compare(distance(a), distance(b)) }).Name
	}
	p, err := devices.Load(fmt.Sprintf("sm%d-%dmib-%dsms", c.deviceVer/10, c.totalBytes/units.MiB, c.sms))
	if err != nil || p.Path != "" {
		return ""
	}
	return p.Name
}

var identifierPattern = regexp.MustCompile(`^\w{1,64}$`)

// identifier returns a copy of a name from a log, or "unknown" if it is anything but a short word.
// All of a log's text that reaches a result passes through it.
func identifier(text string) string {
	if !identifierPattern.MatchString(text) {
		return "unknown"
	}
	return strings.Clone(text)
}
