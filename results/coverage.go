package results

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/internal/phrase"
)

// coverage is how much of one sweep has been read.
type coverage struct {
	Sweep
	order int32
	// cases has a bit for each index, 64 to an entry.
	cases  map[int]uint64
	found  int
	shards map[int]bool
}

func (c *coverage) add(s *Sweep) {
	word, bit := s.Index/64, uint64(1)<<(s.Index%64)
	if s.Index < s.Total && c.cases[word]&bit == 0 {
		c.cases[word] |= bit
		c.found++
	}
	c.Shards = cmp.Or(c.Shards, s.Shards)
	if s.Shards == c.Shards {
		c.shards[s.Shard] = true
	}
}

// gaps says what the sweep lacks, or returns "".
func (c *coverage) gaps() string {
	if c.found >= c.Total {
		return ""
	}
	text := fmt.Sprintf("sweep %s is incomplete: %d of its %d cases are here",
		phrase.Printable(cmp.Or(c.Name, c.ID)), c.found, c.Total)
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
