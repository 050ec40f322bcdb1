package sweeps

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// A block is one entry crossed with the axes: a product of settings.
// Targets change slowest, and of the case's keys the first changes fastest.
type block struct {
	where         string
	name          results.Label
	cases, target settings // slowest first
	count         int
}

// blocks yields the spec's blocks with their ranges spelled out. The spec must have passed [Spec.Check]'s count.
func (s *Spec) blocks(yield func(*block) bool) {
	for b := range s.outlines {
		b.spellOut()
		if !yield(b) {
			return
		}
	}
}

// outlines yields the blocks with no range spelled out, which is quick however many cases there are.
// It stops at the first error.
func (s *Spec) outlines(yield func(*block, error) bool) {
	for e, err := range s.all() {
		var b *block
		if err == nil {
			b, err = s.outline(e)
		}
		if !yield(b, err) || err != nil {
			return
		}
	}
}

func (b *block) spellOut() {
	for _, list := range [...]settings{b.cases, b.target} {
		for i, one := range list {
			list[i] = one.spelledOut()
		}
	}
	b.count = b.cases.count() * b.target.count()
}

func (s *Spec) outline(e entry) (*block, error) {
	b := &block{where: e.where, name: e.name(), count: 1, cases: make(settings, 0, 8)}
	for _, key := range slices.Backward(caseKeys) {
		if one := s.pick(e, key); one != nil {
			b.cases = append(b.cases, one)
		}
	}
	for _, key := range targetKeys {
		if one := s.pick(e, key); one != nil {
			b.target = append(b.target, one)
		}
	}
	required := []string{"in_channels", "out_channels", "size", "kernel"}
	missing := each.Keep(required, func(key string) bool { return b.cases.find(key) == nil })
	if missing != nil {
		return nil, b.lacks(missing)
	}
	for _, one := range slices.Concat(b.cases, b.target) {
		b.count *= one.size
		if b.count > maxCases {
			return nil, one.errorf("with it the sweep has more cases than the limit of %d", maxCases)
		}
		if one.bare != nil && b.mayHaveDims(one, len(one.bare)) {
			return nil, one.ambiguous()
		}
	}
	if b.target.count() > maxTargets {
		largest := slices.MaxFunc(b.target, func(a, b *setting) int { return a.size - b.size })
		return nil, largest.errorf("with it the sweep has more targets than the limit of %d", maxTargets)
	}
	return b, b.checkDims()
}

// checkDims refuses a size such as (3000,) where dims says otherwise.
func (b *block) checkDims() error {
	dims, size := b.cases.find("dims"), b.cases.find("size")
	if dims == nil {
		return nil
	}
	tuple := slices.IndexFunc(size.samples, conv.IsOneTuple)
	if tuple < 0 {
		return nil
	}
	for _, value := range dims.spelledOut().values {
		if value != "1" {
			return size.errorf("%s has 1 dimension, but dims is %s", size.samples[tuple], value)
		}
	}
	return nil
}

func (b *block) lacks(keys []string) error {
	if b.where != "" {
		return usererr.Errorf("%s: the case has no %s", b.where, strings.Join(keys, ", "))
	}
	flags := each.Map(keys, cmdline.Flag)
	return usererr.Errorf("a sweep needs %s, or a spec or preset that gives them", strings.Join(flags, ", "))
}

// mayHaveDims reports whether a shape of n numbers could stand for a setting.
func (b *block) mayHaveDims(of *setting, n int) bool {
	if dims := b.cases.find("dims"); dims != nil {
		return slices.Contains(dims.spelledOut().values, strconv.Itoa(n))
	}
	if of.key == "size" {
		return n <= conv.MaxDims
	}
	return slices.ContainsFunc(b.cases.find("size").samples, func(size string) bool {
		if conv.IsOneTuple(size) {
			return false
		}
		dims := strings.Count(size, "x") + 1
		return dims == n || dims == 1 && n == conv.MaxDims
	})
}

func (s *setting) ambiguous() error {
	several := "(" + strings.Join(s.bare, "),(") + ")"
	if s.where == "" {
		several = cmdline.Flag(s.key) + " " + strings.Join(s.bare, " "+cmdline.Flag(s.key)+" ")
	}
	return s.errorf("%s could be one shape or %d values; write %s for one shape, or %s for each in turn",
		strings.Join(s.bare, ","), len(s.bare), strings.Join(s.bare, "x"), several)
}

func (s settings) count() int {
	n := 1
	for _, one := range s {
		n *= one.size
	}
	return n
}

// A cursor visits the product of some settings, and sets only the keys that change.
type cursor struct {
	settings settings
	at       []int
}

func newCursor(s settings) *cursor { return &cursor{s, slices.Repeat([]int{-1}, len(s))} }

func (c *cursor) seek(index int, set func(key, text string) error) {
	for i, one := range slices.Backward(c.settings) {
		if at := index % len(one.values); at != c.at[i] {
			c.at[i] = at
			_ = set(one.key, one.values[at]) // newSetting has checked each value.
		}
		index /= len(one.values)
	}
}

// jobs returns a function from an index in the block to its job.
func (b *block) jobs() func(index int) engine.Job {
	job := engine.Job{Case: conv.Default()}
	cases, targets, perTarget := newCursor(b.cases), newCursor(b.target), b.cases.count()
	hasTuples := slices.ContainsFunc(b.cases, func(one *setting) bool {
		return slices.ContainsFunc(one.samples, conv.IsOneTuple)
	})
	return func(index int) engine.Job {
		if hasTuples { // They set the dimensions too, which must not reach the next case.
			job.Case, cases = conv.Default(), newCursor(b.cases)
		}
		cases.seek(index%perTarget, job.Case.Set)
		targets.seek(index/perTarget, job.Spec.Set)
		return engine.Job{Case: job.Case.Normalize(), Spec: job.Spec}
	}
}

// invalid returns why the block's first case is no convolution, if none of its cases is one.
func (b *block) invalid() error {
	job := b.jobs()
	for i := range b.cases.count() {
		if job(i).Case.Validate() == nil {
			return nil
		}
	}
	bad, _ := errors.AsType[*conv.Error](job(0).Case.Validate())
	one := b.cases.find(bad.Key)
	if one == nil {
		one = &setting{key: bad.Key, where: b.where}
	}
	if one.where != b.where && b.where != "" {
		return one.errorf("%s, for the case at %s", bad.Problem, b.where)
	}
	return one.errorf("%s", bad.Problem)
}
