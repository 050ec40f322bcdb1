package doc

import (
	"cmp"
	"slices"
	"strings"
)

// A shortener cuts the cells of one column, so that each can still be read and told from the others.
type shortener struct {
	uses  map[string]int // how often each part of a dotted name occurs in the column
	names map[string]int // how many of the column's names each cut could stand for
}

func (t *Table) shortener(column int) *shortener {
	s, cells := &shortener{map[string]int{}, map[string]int{}}, map[string]bool{}
	for _, row := range t.Rows {
		cells[row[column]] = true
	}
	for name := range cells {
		for _, part := range partsOf(name) {
			s.uses[part]++
		}
	}
	for name := range cells {
		for _, cut := range s.cutsOf(name) {
			s.names[cut]++
		}
	}
	return s
}

// partsOf splits a dotted name. It returns nil for any other text: a file's name or a call has dots too.
func partsOf(name string) []string {
	if strings.ContainsAny(name, "/:(") || !strings.Contains(name, ".") {
		return nil
	}
	return strings.Split(name, ".")
}

// cutsOf returns a dotted name, and then ever shorter cuts of it: "encoder…3…1.conv". The column's commonest words
// go first, since they say least. The first part, the last and all that have a number stay, since they say where
// a layer is.
func (s *shortener) cutsOf(name string) []string {
	parts, cuts := partsOf(name), []string{name}
	var words []int
	for i := 1; i < len(parts)-1; i++ {
		if !strings.ContainsAny(parts[i], "0123456789") {
			words = append(words, i)
		}
	}
	slices.SortStableFunc(words, func(a, b int) int { return cmp.Compare(s.uses[parts[b]], s.uses[parts[a]]) })
	for _, i := range words {
		parts[i] = "…"
		cut := strings.Join(slices.CompactFunc(slices.Clone(parts), func(a, b string) bool { return a+b == "……" }), ".")
		cuts = append(cuts, strings.ReplaceAll(cut, ".….", "…"))
	}
	return cuts
}

// within returns the longest cut of a name that fits a width and stands for no other name, or else the shortest.
func (s *shortener) within(name string, width int) (best string) {
	for _, cut := range s.cutsOf(name) {
		if best == "" || length(best) > width && s.names[cut] == 1 {
			best = cut
		}
	}
	return best
}

// lines returns a cell within a width. A dotted name that no cut makes short enough goes on in the next line.
// Any other text loses its middle.
func (s *shortener) lines(text string, width int) []string {
	if partsOf(text) == nil {
		return []string{withoutMiddle(text, width)}
	}
	lines := []string{""}
	for part := range strings.SplitAfterSeq(s.within(text, width), ".") {
		if last := lines[len(lines)-1]; last != "" && length(last+part) > width {
			lines = append(lines, " ")
		}
		lines[len(lines)-1] = withoutMiddle(lines[len(lines)-1]+part, width)
	}
	return lines
}

func withoutMiddle(text string, width int) string {
	runes, start := []rune(text), width/4
	if len(runes) <= width {
		return text
	}
	return string(runes[:start]) + "…" + string(runes[len(runes)-(width-start-1):])
}
