package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/timeline/heading"
	"github.com/convcliff/convcliff/internal/units"
)

// A column is one column of a memory log, with what has been read of it.
type column struct {
	heading.Heading
	name  string // as the file has it
	place int    // in a row

	// values has a number for each row, or NaN for none. Once settled, they are in bytes or milliseconds.
	values []float64
	// texts has a text for each row, in a column that tells cards apart.
	texts []string
	// layout is that of the last time that was no number.
	layout string
}

// noValue matches what stands in for a reading: nvidia-smi's "[N/A]" and its errors, and Python's words.
var noValue = regexp.MustCompile(`(?i)^(\[.*\]|n/a|#n/a|na|nan|none|null|-|)$`)

// number reads a cell such as "512", "512.5 MiB" or "[N/A]". A cell's unit becomes the column's, if that has none.
func (c *column) number(cell string, known map[string]float64, separator rune) (float64, error) {
	digits := strings.TrimRight(cell, " abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
	unit := strings.ToLower(strings.TrimSpace(cell[len(digits):]))
	value, err := strconv.ParseFloat(withDecimalPoint(digits, separator), 64)
	switch {
	case err != nil && noValue.MatchString(cell):
		return math.NaN(), nil
	case err != nil && strings.Contains(cell, ","):
		return 0, fmt.Errorf("%q in %q has a comma, which may mark thousands or decimals; write it like 1500 or 1.5",
			phrase.Clip(cell), c.name)
	case err != nil || value < 0 || unit != "" && known[unit] == 0:
		return 0, cmp.Or(input.CheckUTF8(cell), fmt.Errorf("%q cannot be %q; it is a number, 0 or more",
			c.name, phrase.Clip(cell)))
	case hasLostDigits(digits):
		return 0, rounded(strconv.Quote(c.name), cell)
	case unit == "":
		return value, nil
	}
	c.Unit = cmp.Or(c.Unit, unit)
	return value * known[unit] / known[c.Unit], nil
}

// hasLostDigits reports whether a number such as 8.59E+10 has fewer digits than it has places before the point.
func hasLostDigits(number string) bool {
	mantissa, exponent, found := strings.Cut(number, "E+")
	places, _ := strconv.Atoi(exponent) // The whole has been parsed.
	return found && places > len(mantissa)-len("1.")
}

// timeOfDay is the one layout with no date.
const timeOfDay = "15:04:05"

// timeLayouts are the timestamps that are read. Each may have a fraction of a second.
// Those that start with a day or a month are left out, since 03/04 could be either.
var timeLayouts = []string{
	"2006/01/02 15:04:05", // nvidia-smi
	"2006-01-02 15:04:05", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700",
	"2006-01-02T15:04:05", "2006-01-02T15:04:05Z07:00", "2006-01-02T15:04:05Z0700",
	"2006-01-02_15:04:05", "2006-01-02_15-04-05", "2006_01_02_15_04_05", "20060102-150405", "20060102_150405",
	time.ANSIC, time.UnixDate, timeOfDay,
}

const dayMS = 24 * 3600e3

// time reads a number, or a timestamp as milliseconds.
func (c *column) time(cell string, separator rune) (float64, error) {
	isFirst := len(c.values) == 0
	if c.layout == "" {
		value, err := c.number(cell, heading.TimeUnits, separator)
		if err == nil && math.IsNaN(value) {
			return 0, errors.New("the row has no time")
		}
		if err == nil || !isFirst || !strings.ContainsAny(cell, ":/-_") {
			return value, err
		}
	}
	at, err := time.Parse(c.layout, cell)
	for i := 0; err != nil && i < len(timeLayouts); i++ {
		c.layout = timeLayouts[i]
		at, err = time.Parse(c.layout, cell)
	}
	if err != nil {
		return 0, cmp.Or(input.CheckUTF8(cell), fmt.Errorf(
			"%q cannot be %q; a time is a number, or like 2026-03-04 10:00:00.5, with the year first and the seconds",
			c.name, phrase.Clip(cell)))
	}
	c.Unit = "ms"
	ms := float64(at.Unix())*1e3 + float64(at.Nanosecond())/1e6
	if c.layout == timeOfDay && !isFirst { // It is on the day that puts it nearest to the row above.
		ms += dayMS * math.Round((c.values[len(c.values)-1]-ms)/dayMS)
	}
	return ms, nil
}

// settleTime turns the values into milliseconds since the first. It returns what it had to assume, or "".
func (c *column) settleTime() (assumed string) {
	first := slices.Min(c.values)
	unit := c.Unit
	// Unix time tells its unit by its size, from 2001 to 2096.
	for _, name := range []string{"s", "ms", "us", "ns"} {
		seconds := first * heading.TimeUnits[name] / 1e3
		if unit == "" && 1e9 <= seconds && seconds < 4e9 {
			unit = name
		}
	}
	if unit == "" {
		unit = "s"
		assumed = fmt.Sprintf("%q names no unit, and is read as seconds; to say which, call it time_s or time_ms",
			c.name)
	}
	for i := range c.values {
		microseconds := math.Round((c.values[i] - first) * heading.TimeUnits[unit] * 1e3)
		c.values[i] = microseconds / 1e3
	}
	return assumed
}

// With no unit named, a highest figure in one of these spans leaves little doubt. Below
// the first it may be GiB or a percentage, and between them KiB.
const (
	leastMiB, mostMiB = 200, 1e6
	leastBytes        = 200 * units.MiB
)

// settleSizes turns the values of columns of memory into bytes. It returns what it had to assume.
func settleSizes(sizes []*column) (assumed []string, err error) {
	var unnamed, metric []*column
	highest := 0.0
	for _, c := range sizes {
		switch c.Unit {
		case "":
			unnamed = append(unnamed, c)
			highest = max(highest, c.highest())
		case "kb", "mb", "gb":
			metric = append(metric, c)
		}
	}
	if len(unnamed) > 0 {
		const remedy = "add [bytes], [MiB] or [GiB] to the heading"
		unit := "bytes"
		if leastMiB < highest && highest < mostMiB {
			unit = "MiB"
		} else if highest < leastBytes {
			return nil, fmt.Errorf("%q names no unit, and its figures, up to %s, do not tell; %s",
				unnamed[0].name, strconv.FormatFloat(highest, 'f', -1, 64), remedy)
		}
		for _, c := range unnamed {
			c.Unit = strings.ToLower(unit)
		}
		assumed = append(assumed,
			fmt.Sprintf("%q names no unit, and is read as %s; to say which, %s", unnamed[0].name, unit, remedy))
	}
	if len(metric) > 0 {
		prefix := strings.ToUpper(metric[0].Unit[:1])
		decimal, _ := units.ParseBytes("1" + metric[0].Unit) // Each of the three is a unit there.
		excess := 100 * (heading.SizeUnits[metric[0].Unit]/float64(decimal) - 1)
		assumed = append(assumed, fmt.Sprintf("%sB in %q is read as %siB, as scripts mostly mean it; "+
			"if this one divided by 1000s, the figures are %.0f%% high", prefix, metric[0].name, prefix, excess))
	}
	for _, c := range sizes {
		for i := range c.values {
			c.values[i] = math.Round(c.values[i] * heading.SizeUnits[c.Unit])
		}
	}
	return assumed, nil
}

// highest returns the largest value, or 0.
func (c *column) highest() float64 {
	return each.Most(c.values, func(value float64) float64 { return value })
}

// text returns a row's text, or "" if there is no such column.
func (c *column) text(row int) string {
	if c == nil {
		return ""
	}
	return c.texts[row]
}
