package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/timeline/heading"
)

// cards returns the number of each row's card, and what it had to assume, or "".
func (l *memoryLog) cards() (cards []int, assumed string) {
	cards = make([]int, l.rows())
	switch {
	case l.used[0].Card >= 0: // Each card has its own column.
		return cards, ""
	case l.index != nil && !l.indexCountsRows():
		l.numberByText(cards, l.index)
		return cards, ""
	case l.id != nil:
		l.numberByText(cards, l.id)
		return cards, ""
	}
	size := l.burstSize()
	if size > 1 {
		for row := range cards {
			cards[row] = row % size
		}
		return cards, fmt.Sprintf("no column tells the cards apart, and the rows come %d at a time, so they are "+
			"read as %d cards; to be sure, add index to nvidia-smi's --query-gpu", size, size)
	}
	if l.name != nil && (l.fromSMI || l.name.OfGPU) {
		l.numberByText(cards, l.name)
	} else {
		l.name = nil // A script's "name" may be that of a step.
	}
	return cards, ""
}

// indexCountsRows reports whether a column called "index" is a data frame's, and no card's.
func (l *memoryLog) indexCountsRows() bool {
	if l.fromSMI || l.index.OfGPU {
		return false
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(l.index.texts)))
	return len(distinct) == l.rows()
}

// numberByText numbers the cards as a column does ("1", "cuda:1", "GPU 1"), or else in order of appearance.
func (l *memoryLog) numberByText(cards []int, c *column) {
	numbers := map[string]int{}
	for _, text := range c.texts {
		if _, seen := numbers[text]; !seen {
			numbers[text] = len(numbers)
		}
	}
	own := map[string]int{}
	for text := range numbers {
		digits := strings.TrimLeft(strings.ToLower(text), "cudagp:_- ")
		number, err := strconv.Atoi(strings.TrimSuffix(digits, ".0"))
		if err == nil && number >= 0 && c.Role == heading.CardIndex {
			own[text] = number
		}
	}
	if len(own) == len(numbers) {
		numbers = own
	} else if c.Role == heading.CardIndex {
		l.name = cmp.Or(l.name, c) // A column called "gpu" holds names.
	}
	for row, text := range c.texts {
		cards[row] = numbers[text]
	}
}

// mostCards is how many cards burstSize looks for.
const mostCards = 16

// burstSize returns how many rows nvidia-smi printed each time that it woke, or 1. It prints one for
// each card, in order and within moments, so such rows are closer to each other than to the next ones.
func (l *memoryLog) burstSize() int {
	if !l.fromSMI || l.process != nil {
		return 1
	}
	times := l.time.values
	for size := 2; size <= mostCards; size++ {
		bursts, apart := 0, 0
		for first := 0; first+size < len(times); first += size {
			last := first + size - 1
			bursts++
			if times[last+1]-times[last] > 2*(times[last]-times[first]) {
				apart++
			}
		}
		// A busy machine may be slow to answer now and then.
		if len(times) >= 2*size && apart*10 >= bursts*9 {
			return size
		}
	}
	return 1
}
