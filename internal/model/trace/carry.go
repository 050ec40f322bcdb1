package trace

import (
	"cmp"
	"maps"
	"slices"

	"github.com/convcliff/convcliff/internal/model/report"
)

// A source is an operator at one place in the code.
type source struct {
	site     int
	operator string
}

// An origin says how a storage came about.
type origin struct {
	source
	bytes int64 // as the allocator rounds them
	born  int   // an index into the events
	phase string
	kind  report.Kind
	loop  int // whose skipped turns it stands for, or 0
}

// A block stands for what one source would have kept in a loop's skipped turns.
type block struct {
	source
	id int
	// copies is set if each turn copies all that was gathered, as torch.cat does, and so needs room for it twice.
	copies bool
	// lastsAs counts the storages that it is freed with, which the turns that ran have kept.
	lastsAs int
}

// A carrier copies a trace's events, and adds what the skipped turns of loops would have kept.
type carrier struct {
	events  []Event
	origins map[int]origin // of every storage, by its ID
	live    map[int]bool
	laps    map[int][]int    // by loop: the indices of its Lap events
	blocks  map[int][]*block // by loop, while it runs
	tiedTo  map[int][]*block // by the ID of a live storage, once their loop has ended
	lastID  int              // Ours are negative.
}

// carryGrowth makes each Skip event allocate what the skipped turns would have kept, at the lines that keep it.
// That memory is freed with the last of what the same lines kept in the turns that ran.
func (t *Trace) carryGrowth() {
	if len(t.OfType(Skip)) == 0 {
		return
	}
	c := carrier{origins: map[int]origin{}, live: map[int]bool{}, laps: map[int][]int{},
		blocks: map[int][]*block{}, tiedTo: map[int][]*block{}}
	for _, e := range t.Events {
		c.add(e)
		switch e.Type {
		case Lap:
			c.laps[e.Loop] = append(c.laps[e.Loop], len(c.events)-1)
		case Skip:
			for _, like := range e.Like {
				c.carry(e.Loop, like)
			}
		case Left:
			c.tie(e.Loop)
		case Op:
			c.copyAlong(source{e.Site, e.Name})
		}
	}
	t.Events = c.events
}

func (c *carrier) add(e Event) {
	c.events = append(c.events, e)
	switch e.Type {
	case Op:
		for _, s := range e.New {
			const granule = 512
			bytes := (s.Bytes + granule - 1) / granule * granule
			c.origins[s.ID] = origin{source{e.Site, e.Name}, bytes, len(c.events) - 1, e.Phase, e.Kind, e.Loop}
			c.live[s.ID] = true
		}
	case Free:
		for _, id := range e.IDs {
			delete(c.live, id)
			for _, b := range c.tiedTo[id] {
				if b.lastsAs--; b.lastsAs == 0 {
					c.free(b.id)
				}
			}
		}
	}
}

func (c *carrier) free(id int) { c.add(Event{Type: Free, IDs: []int{id}}) }

// allocate adds a storage like another, and returns its ID.
func (c *carrier) allocate(loop int, like origin, bytes int64) int {
	c.lastID--
	c.add(Event{Type: Op, Name: like.operator, Site: like.site, Phase: like.phase, Kind: like.kind, Loop: loop,
		New: []Storage{{c.lastID, bytes}}})
	return c.lastID
}

// A change is what one turn did to a source's memory.
type change struct {
	rise    int64
	largest origin
}

func (c *carrier) changesIn(loop int, laps [2]int) (changes map[source]change, total int64) {
	changes = map[source]change{}
	note := func(id int, sign int64) {
		if o, known := c.origins[id]; known && o.loop != loop {
			ch := changes[o.source]
			if sign > 0 && o.bytes > ch.largest.bytes {
				ch.largest = o
			}
			ch.rise, total = ch.rise+sign*o.bytes, total+sign*o.bytes
			changes[o.source] = ch
		}
	}
	for _, e := range c.events[c.laps[loop][laps[0]]:c.laps[loop][laps[1]]] {
		switch e.Type {
		case Op:
			for _, s := range e.New {
				note(s.ID, 1)
			}
		case Free:
			for _, id := range e.IDs {
				note(id, -1)
			}
		}
	}
	return changes, total
}

// carry allocates, for some turns, what each of two that ran kept.
func (c *carrier) carry(loop int, kept Kept) {
	first, firstTotal := c.changesIn(loop, kept.Laps[0])
	second, secondTotal := c.changesIn(loop, kept.Laps[1])
	left := min(firstTotal, secondTotal) // What one source keeps may replace what another had.
	inOrder := func(a, b source) int { return cmp.Compare(second[a].largest.born, second[b].largest.born) }
	for _, s := range slices.SortedFunc(maps.Keys(second), inOrder) {
		if rise := min(first[s].rise, second[s].rise, left); rise > 0 && kept.Turns > 0 {
			left -= rise
			const most = 1 << 56 // No sum of them overflows.
			id := c.allocate(loop, second[s].largest, min(kept.Turns, most/rise)*rise)
			copies := second[s].largest.bytes > max(first[s].largest.bytes, second[s].rise)
			c.blocks[loop] = append(c.blocks[loop], &block{source: s, id: id, copies: copies})
		}
	}
}

// copyAlong has an operator that copies what was gathered take room for the carried part too.
func (c *carrier) copyAlong(s source) {
	var bytes int64
	var like origin
	for _, loop := range slices.Sorted(maps.Keys(c.blocks)) {
		for _, b := range c.blocks[loop] {
			if b.copies && b.source == s {
				like = c.origins[b.id]
				bytes += like.bytes
			}
		}
	}
	if bytes > 0 {
		c.free(c.allocate(like.loop, like, bytes))
	}
}

// tie makes the blocks of a loop that has ended last as long as what its turns have kept.
func (c *carrier) tie(loop int) {
	for _, b := range c.blocks[loop] {
		for id := range c.live {
			if o := c.origins[id]; o.source == b.source && o.born > c.laps[loop][0] && o.loop != loop {
				b.lastsAs++
				c.tiedTo[id] = append(c.tiedTo[id], b)
			}
		}
		if b.lastsAs == 0 {
			c.free(b.id)
		}
	}
	delete(c.blocks, loop)
}

// IsCarried reports whether an event is an operator that stands for skipped turns.
func (e *Event) IsCarried() bool { return e.Type == Op && e.Loop != 0 }
