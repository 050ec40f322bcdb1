package results

import (
	"cmp"
	"math"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/warning"
)

// A Comparison is what changed between old records and new ones. It points
// into the records that it was made from. No list in it is nil.
type Comparison struct {
	// By is the key that [CompareBy] was given.
	By string `json:"by,omitempty"`
	// Sides name what is compared, oldest first, such as "cuDNN 9.17.0". Each
	// is compared with the next. They are "old" and "new" if no target differs.
	Sides   []string `json:"sides"`
	Matched int      `json:"matched"`
	// MinChangeBytes is the least change of memory that counts: see [Matching].
	MinChangeBytes int64 `json:"min_change_bytes"`
	// Regressions and Improvements come in order of harm: a change of status, of back end, of tensor cores,
	// and then of bytes against the card. The changes of one pair stay together.
	Regressions  []Change `json:"regressions"`
	Improvements []Change `json:"improvements"`
	// Histories give each listed regression's first bad and first mended release, if By is "cudnn" or "torch".
	Histories []*History `json:"histories"`
	// Unclear holds differences that noise or an unknown workspace could explain.
	Unclear []Change      `json:"unclear"`
	Cliffs  []CliffChange `json:"cliffs"`
	OnlyOld []Unmatched   `json:"only_old"`
	OnlyNew []Unmatched   `json:"only_new"`
	// Targets and Evidence list those of the matched records.
	Targets  []Target   `json:"targets"`
	Evidence []Evidence `json:"evidence"`
	// Notes has Warnings, and Unchecked: Gaps, and every other reason why a change may have gone unseen.
	warning.Notes
	// Gaps holds the records' [Record.Gaps]: what the files lack, and so was not compared.
	Gaps []string `json:"gaps"`

	// PairedOn lists the target keys that tell pairs apart: partners agree on them, and pairs do not.
	PairedOn []string `json:"paired_on"`
	// Counts are of the whole comparison, whose lists [Matching.Comparison] may have cut short.
	Counts Counts `json:"counts"`

	// Pairs are all that matched, side by side, in the order of the old records.
	Pairs []Pair `json:"-"`

	// Warnings are those of the sides, and then those of the records, each of which a doubt may give in other words.
	ofSides   []string
	ofRecords phrase.Tally
	asDoubts  map[string]string
}

// A Pair is one case, before and after.
type Pair struct {
	Before, After *Record
	// Side is Before's index in the comparison's Sides. After's is the next.
	Side int
}

// Unmatched is a record that has no partner on the other side.
type Unmatched struct {
	Name   Label     `json:"name,omitempty"`
	Case   conv.Case `json:"case"`
	Target Target    `json:"target"`
}

// Counts say how many pairs, cliffs or records a comparison has under each heading.
type Counts struct {
	Worse   int `json:"worse"`
	Better  int `json:"better"`
	Unclear int `json:"unclear"`
	Cliffs  int `json:"cliffs"`
	OnlyOld int `json:"only_old"`
	OnlyNew int `json:"only_new"`
}

// Compare pairs records by their case, and by the target keys that vary among
// the old or among the new. It is an error if nothing matches.
func Compare(before, after []Record) (*Comparison, error) {
	m, err := Match(TableOf(before), TableOf(after))
	if err != nil {
		return nil, err
	}
	return m.Whole()
}

// CompareBy splits records by a key of the target or the case, such as "cudnn",
// and compares each value with the next. Versions and numbers go rising, and
// names in the order in which they first appear.
func CompareBy(records []Record, key string) (*Comparison, error) {
	m, err := MatchBy(TableOf(records), key)
	if err != nil {
		return nil, err
	}
	return m.Whole()
}

// ByPair splits a list of changes into those of each pair, in order.
func ByPair(changes []Change) [][]Change {
	return slices.Collect(each.Run(changes, func(a, b Change) bool { return a.Pair == b.Pair }))
}

// Whole returns the comparison with every list whole, and with its Pairs.
func (m *Matching) Whole() (*Comparison, error) {
	c, err := m.Comparison(math.MaxInt)
	if err != nil {
		return nil, err
	}
	c.Pairs, err = each.Try(m.pairs, m.fetch)
	return c, err
}

// Comparison puts the matching into words, with at most so many entries under each heading, and no Pairs.
func (m *Matching) Comparison(most int) (*Comparison, error) {
	c := &Comparison{By: m.by, Sides: m.names, Matched: len(m.pairs), Gaps: m.gaps()}
	c.MinChangeBytes = int64(figures[peakFigure].smallestNews(m.MinChange))
	ranked := m.rankChanges()
	var failures [6]error
	c.Regressions, failures[0] = m.changesOf(ranked[worse], worse, most)
	c.Improvements, failures[1] = m.changesOf(ranked[better], better, most)
	c.Unclear, failures[2] = m.changesOf(ranked[unclear], unclear, most)
	cliffs := m.cliffChanges()
	c.Cliffs, failures[3] = each.Try(cliffs[:min(len(cliffs), most)], cliffChange.describe)
	c.OnlyOld, failures[4] = m.unmatched(m.onlyOld, most)
	c.OnlyNew, failures[5] = m.unmatched(m.onlyNew, most)
	c.Counts = Counts{len(ranked[worse]), len(ranked[better]), len(ranked[unclear]),
		len(cliffs), len(m.onlyOld), len(m.onlyNew)}
	m.describe(c)
	m.addHistories(c, ranked[worse])
	_, doubts := m.checkPairs(Gate{Over: math.Inf(1)}, allMetrics)
	c.Take(doubts)
	return c, cmp.Or(failures[:]...)
}

func (m *Matching) unmatched(places []place, most int) ([]Unmatched, error) {
	return each.Try(places[:min(len(places), most)], func(p place) (Unmatched, error) {
		r, err := m.sides[p.side].table.Record(int(p.row))
		if err != nil {
			return Unmatched{}, err
		}
		return Unmatched{r.Name, r.Case, r.Target}, nil
	})
}
