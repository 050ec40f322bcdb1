// Package phrase holds the small pieces of English that every report needs: counts, lists and sentences.
package phrase

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Number spells a whole number with commas: "1,200".
func Number(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Count is "1 layer" or "1,200 layers".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// List joins the first few items with commas, and counts the rest.
func List(items []string, most int) string {
	if len(items) > most {
		return strings.Join(items[:most], ", ") + fmt.Sprintf(" and %d more", len(items)-most)
	}
	return strings.Join(items, ", ")
}

// Capital gives text a capital, unless it starts with a name such as cuDNN, fp16 or dgrad.
func Capital(text string) string {
	first, _, _ := strings.Cut(text, " ")
	isWord := first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz:") == ""
	if !isWord || slices.Contains([]string{"fwd", "dgrad", "wgrad"}, first) {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// Sentence gives text its capital and its full stop. It leaves "" as it is.
func Sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(Capital(text), ".") + "."
}

// Either returns the first text if the condition holds, and else the second.
func Either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// YesNo is "yes" or "no".
func YesNo(condition bool) string { return Either(condition, "yes", "no") }

// A Tally counts texts, and keeps the order in which they first came. The zero Tally is empty.
type Tally struct {
	// Texts are distinct, and never "".
	Texts  []string
	counts map[string]int
}

// Add counts a text once.
func (t *Tally) Add(text string) { t.AddMany(text, 1) }

// AddMany counts a text n times.
func (t *Tally) AddMany(text string, n int) {
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	if t.counts[text] == 0 && n > 0 && text != "" {
		t.Texts = append(t.Texts, text)
	}
	t.counts[text] += n
}

// Of returns how often a text was counted.
func (t *Tally) Of(text string) int { return t.counts[text] }

// Lines gives the first few texts, each with its count unless that is all: "it is slow (3 cases)".
func (t *Tally) Lines(noun string, all int) []string {
	const most = 8
	lines := []string{}
	for _, text := range t.Texts[:min(len(t.Texts), most)] {
		if n := t.counts[text]; n != all {
			text += " (" + Count(n, noun) + ")"
		}
		lines = append(lines, text)
	}
	if len(t.Texts) > most {
		lines = append(lines, fmt.Sprintf("and %d more of this sort", len(t.Texts)-most))
	}
	return lines
}
