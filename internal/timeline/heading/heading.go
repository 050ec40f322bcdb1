// Package heading reads the names of a memory log's columns. Package timeline chooses its columns by them, and
// package input asks [IsMemoryLog] to tell such a file from others.
package heading

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/units"
)

// A Role is what a column of a memory log holds. It is "" for a column that is passed over.
type Role string

// The roles.
const (
	Time        Role = "time"
	UsedMemory  Role = "used memory"
	TotalMemory Role = "total memory"
	CardIndex   Role = "index"
	CardID      Role = "UUID" // or a bus address
	CardName    Role = "name"
	Process     Role = "process"
)

// A Heading is what the name of a column in a memory log says. Scripts
// have no standard for these, so the name is read as a set of words.
type Heading struct {
	Role Role
	Unit string // a key of [SizeUnits] or [TimeUnits], or "" if it names none
	Card int    // the card that the column is for, as in "cuda:1", or -1
	// OfGPU is true if it says that the memory is a GPU's, and not the host's.
	OfGPU bool
}

// SizeUnits gives the bytes in each unit, in lower case. Scripts that write
// "MB" nearly always divide by 1024 twice, so here it is not decimal.
var SizeUnits = map[string]float64{
	"b": 1, "byte": 1, "bytes": 1,
	"kib": units.KiB, "mib": units.MiB, "gib": units.GiB,
	"kb": units.KiB, "mb": units.MiB, "gb": units.GiB,
}

// TimeUnits gives the milliseconds in each unit, in lower case.
var TimeUnits = map[string]float64{
	"ns": 1e-6, "us": 1e-3, "ms": 1, "msec": 1, "millis": 1, "milliseconds": 1,
	"s": 1e3, "sec": 1e3, "secs": 1e3, "second": 1e3, "seconds": 1e3,
	"min": 60e3, "mins": 60e3, "minutes": 60e3, "h": 3600e3, "hours": 3600e3,
}

const (
	gpuWords    = "gpu cuda device card nvml fb vram"
	memoryWords = "memory mem vram"
)

// headingRules are tried in order. A heading has one of a rule's needed
// words, and but for a unit and a card's number no others than it allows.
var headingRules = []struct {
	role            Role
	units           map[string]float64
	needed, allowed string
}{
	{Time, TimeUnits, "time timestamp elapsed datetime t ts", "stamp date wall clock unix epoch utc iso relative in"},
	{TotalMemory, SizeUnits, "total capacity", gpuWords + " " + memoryWords + " in"},
	{UsedMemory, SizeUnits, memoryWords + " used", gpuWords + " usage use in"},
	{CardID, nil, "uuid bus serial", gpuWords + " pci id"},
	{CardName, nil, "name", gpuWords},
	{CardIndex, nil, "index idx gpu device card", gpuWords + " id number"},
	{Process, nil, "pid", ""},
}

var (
	// binaryUnit is found before the words are, since "MiB" looks like two.
	binaryUnit  = regexp.MustCompile(`([KMG])i ?B|_([kmg])i_b`)
	wordBreak   = regexp.MustCompile(`([a-z])([A-Z])|([A-Z])([A-Z][a-z])`)
	headingWord = regexp.MustCompile(`[\pL%]+|\d+`)
	smiHeading  = regexp.MustCompile(`(?i)^memory\.used\b`)
)

// Read reads the name of a column: "memory.used [MiB]", "Elapsed (s)", "gpu1_mem_gb".
func Read(name string) Heading {
	h := Heading{Card: -1}
	name = binaryUnit.ReplaceAllString(phrase.Clip(name), " $1${2}ib")
	name = strings.ToLower(wordBreak.ReplaceAllString(name, "$1$3 $2$4"))
	var words []string
	for _, word := range headingWord.FindAllString(name, -1) {
		number, err := strconv.Atoi(word)
		switch {
		case err == nil:
			h.Card = number
		case SizeUnits[word] != 0 || TimeUnits[word] != 0:
			h.Unit = word
		default:
			words = append(words, word)
		}
	}
	h.OfGPU = someAmong(words, gpuWords)
	h.Role = h.roleOf(words)
	return h
}

func (h Heading) roleOf(words []string) Role {
	// "gpu0_usage" alone may be a percentage of time, so it needs a unit.
	ofCard := h.Card >= 0 && h.OfGPU && (len(words) == 1 || words[0] == "cuda")
	switch {
	case len(words) == 0 && h.Card >= 0:
		return "" // "500 MiB" is a figure.
	case (SizeUnits[h.Unit] != 0 || ofCard && h.Unit == "") && allAmong(words, gpuWords+" usage"):
		return UsedMemory
	case TimeUnits[h.Unit] != 0 && len(words) == 0 && h.Unit != "min":
		return Time
	}
	for _, rule := range headingRules {
		unitFits := h.Unit == "" || rule.units[h.Unit] != 0
		if unitFits && someAmong(words, rule.needed) && allAmong(words, rule.needed+" "+rule.allowed) {
			return rule.role
		}
	}
	return ""
}

// IsMemoryLog reports whether a header names both used memory and time, or is nvidia-smi's.
func IsMemoryLog(header []string) bool {
	roles := each.Map(header, func(name string) Role { return Read(name).Role })
	return slices.Contains(roles, UsedMemory) && slices.Contains(roles, Time) || slices.ContainsFunc(header, IsSMI)
}

// IsSMI reports whether a heading is nvidia-smi's for used memory.
func IsSMI(heading string) bool { return smiHeading.MatchString(heading) }

func someAmong(words []string, list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(word string) bool { return slices.Contains(words, word) })
}

func allAmong(words []string, list string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(strings.Fields(list), word) })
}
