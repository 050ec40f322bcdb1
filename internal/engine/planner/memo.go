package planner

import (
	"hash/maphash"
	"sync"

	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/torch"
)

// A memo remembers recent answers in bounded memory. Nearly all are one plan,
// of which only the workspace is the problem's own, and these take 32 bytes.
type memo struct {
	seeds [2]maphash.Seed

	mu     sync.Mutex
	firsts recent[first]
	others recent[Answer]
	kinds  []cudnn.Plan // plans with no workspace
	kindOf map[cudnn.Plan]int
}

// A key is a 128-bit hash of a source and a question.
type key [2]uint64

type first struct {
	kind      int
	workspace int64
}

func newMemo() memo {
	return memo{
		seeds:  [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		firsts: recent[first]{room: 200_000}, others: recent[Answer]{room: 2000},
		kindOf: map[cudnn.Plan]int{},
	}
}

func (m *memo) keys(source Source, questions []Question) []key {
	keys := make([]key, len(questions))
	for half, seed := range m.seeds {
		base := maphash.Comparable(seed, source)
		for i := range questions {
			keys[i][half] = base ^ maphash.Comparable(seed, questions[i])
		}
	}
	return keys
}

func (m *memo) get(k key) (Answer, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f, ok := m.firsts.get(k); ok {
		plan := m.kinds[f.kind]
		plan.Workspace = f.workspace
		return Answer{Plans: []cudnn.Plan{plan}}, true
	}
	return m.others.get(k)
}

func (m *memo) put(k key, a Answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(a.Plans) != 1 {
		m.others.put(k, a)
		return
	}
	plan := a.Plans[0]
	plan.Workspace = 0
	kind, ok := m.kindOf[plan]
	if !ok {
		kind = len(m.kinds)
		m.kindOf[plan], m.kinds = kind, append(m.kinds, plan)
	}
	m.firsts.put(k, first{kind, a.Plans[0].Workspace})
}

// recent is a map that holds the last room entries at least, and twice that at most.
type recent[V any] struct {
	room       int
	young, old map[key]V
}

func (r *recent[V]) get(k key) (V, bool) {
	if v, ok := r.young[k]; ok {
		return v, true
	}
	v, ok := r.old[k]
	return v, ok
}

func (r *recent[V]) put(k key, v V) {
	if r.young == nil || len(r.young) == r.room {
		r.old, r.young = r.young, map[key]V{}
	}
	r.young[k] = v
}

// AtRank answers PyTorch's rules from a list of plans that is whole up to the rank.
func AtRank(plans []cudnn.Plan, rank int) (torch.Plan, torch.Answer) {
	if rank >= len(plans) {
		return torch.Plan{}, torch.NoMore
	}
	p := &plans[rank]
	return torch.Plan{Engine: p.Engine, Workspace: p.Workspace}, torch.Found
}
