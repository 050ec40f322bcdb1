package results

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/input"
)

// mostLineWarnings is how many bad lines of one file are named.
const mostLineWarnings = 5

// Load reads and merges files; "-" is standard input. Each sweep's records come
// in case order, whatever the order of its shards, and of several records of one
// case on one target the last read is kept. The warnings name skipped lines,
// repeats that disagree, and the shards and cases that a sweep lacks. What is
// missing is also in each record's Gaps, from which verdicts learn of it.
//
// The case of each record is valid, unless its status is [Invalid].
// It is an error if the files hold no record.
func Load(paths ...string) (records []Record, warnings []string, err error) {
	m := merger{place: map[string]int{}, sweeps: map[string]*coverage{}}
	for _, path := range paths {
		if err := m.read(path); err != nil {
			return nil, nil, err
		}
	}
	if len(m.records) == 0 {
		return nil, nil, input.Errorf("no records in %s", strings.Join(append(paths[:len(paths):len(paths)], m.warnings...), "; "))
	}
	if m.disagreeing > 0 {
		m.warnings = append(m.warnings, fmt.Sprintf("%d repeated cases have different results; the last of each is kept", m.disagreeing))
	}
	for _, c := range slices.SortedFunc(maps.Values(m.sweeps), func(a, b *coverage) int { return a.order - b.order }) {
		if gaps := c.gaps(); gaps != "" {
			m.warnings, m.gaps = append(m.warnings, gaps), append(m.gaps, gaps)
		}
	}
	slices.SortStableFunc(m.records, func(a, b *placed) int { return cmp.Or(a.sweep-b.sweep, a.index-b.index) })
	records = make([]Record, len(m.records))
	for i, p := range m.records {
		records[i] = p.Record
		records[i].Gaps = slices.Clip(m.gaps)
	}
	return records, m.warnings, nil
}

type merger struct {
	records     []*placed
	place       map[string]int // by identity
	sweeps      map[string]*coverage
	disagreeing int
	warnings    []string
	gaps        []string
}

type placed struct {
	Record
	sweep, index int
}

func (m *merger) read(path string) error {
	f, name := os.Stdin, "standard input"
	if path != "-" {
		var err error
		if f, err = input.Open(path); err != nil {
			return err
		}
		defer f.Close()
		name = path
	}
	var good, bad int
	var first *LineError
	for record, err := range Read(f, name) {
		var line *LineError
		switch {
		case err == nil:
			good++
			m.add(record)
		case !errors.As(err, &line):
			return err
		default:
			first = cmp.Or(first, line)
			if bad++; bad <= mostLineWarnings || line.Torn {
				m.warnings = append(m.warnings, line.Error()+"; skipped")
			}
		}
	}
	if good == 0 && first != nil && !first.Torn {
		return input.Errorf("%w; a results file has one JSON record a line, as `convcliff sweep -o` writes", first)
	}
	if bad == 1 {
		m.gaps = append(m.gaps, "a line of "+name+" was skipped")
	} else if bad > 1 {
		m.gaps = append(m.gaps, fmt.Sprintf("%d lines of %s were skipped", bad, name))
	}
	if bad > mostLineWarnings {
		m.warnings = append(m.warnings, fmt.Sprintf("%s: %d lines in all were skipped", name, bad))
	}
	return nil
}

func (m *merger) add(r Record) {
	var s Sweep
	if r.Sweep != nil {
		s = *r.Sweep
	}
	c := m.sweeps[s.ID]
	if c == nil {
		c = &coverage{Sweep: s, order: len(m.sweeps), cases: map[int]bool{}, shards: map[int]bool{}}
		m.sweeps[s.ID] = c
	}
	c.add(s)
	id := r.identity()
	i, repeated := m.place[id]
	if !repeated {
		m.place[id] = len(m.records)
		m.records = append(m.records, &placed{r, c.order, s.Index})
		return
	}
	old := m.records[i]
	if old.Status != r.Status || old.Algorithm != r.Algorithm || figure(old.PeakBytes) != figure(r.PeakBytes) {
		m.disagreeing++
	}
	if old.sweep == c.order && old.index < s.Index {
		r.Sweep = old.Sweep // A case that a sweep lists twice keeps its first place.
	} else if old.sweep == c.order {
		old.index = s.Index
	}
	old.Record = r
}

// figure returns a size, or -1 if it is unknown.
func figure(n *int64) int64 {
	if n == nil {
		return -1
	}
	return *n
}

// coverage is how much of one sweep has been read.
type coverage struct {
	Sweep
	order         int
	cases, shards map[int]bool
}

func (c *coverage) add(s Sweep) {
	if s.Index < s.Total {
		c.cases[s.Index] = true
	}
	c.Shards = cmp.Or(c.Shards, s.Shards)
	if s.Shards == c.Shards {
		c.shards[s.Shard] = true
	}
}

func (c *coverage) gaps() string {
	if len(c.cases) >= c.Total {
		return ""
	}
	text := fmt.Sprintf("sweep %s is incomplete: %d of its %d cases are here", cmp.Or(c.Name, c.ID), len(c.cases), c.Total)
	var missing []string
	for shard := 0; shard < min(c.Shards, c.Total); shard++ {
		if len(missing) == 20 {
			missing = append(missing, "and more")
			break
		}
		if !c.shards[shard] {
			missing = append(missing, strconv.Itoa(shard)+"/"+strconv.Itoa(c.Shards))
		}
	}
	if len(missing) > 0 {
		text += "; missing shards: " + strings.Join(missing, ", ")
	}
	return text
}
