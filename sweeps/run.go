package sweeps

import (
	"context"
	"errors"
	"io"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// Options say how a sweep runs and where its records go.
type Options struct {
	// File is where records are written, as they come and in case order. It must
	// not exist, unless Overwrite or Resume is set. No two sweeps can write one file.
	File string
	// Overwrite replaces File, once the sweep is whole. Until then the records go
	// to a file beside it, NAME.convcliff-partial.jsonl, which Resume can finish.
	Overwrite bool
	// Resume runs only the cases that File lacks, if it exists, and appends them.
	// A file from another sweep or shard is refused, and left as it is.
	Resume bool
	// Writer takes the records if File is "". It may be nil.
	Writer io.Writer

	// Shard, from 0, selects one of Shards parts: the cases whose index leaves
	// that remainder. With Shards at 0, all run.
	Shard, Shards int
	// Refine bisects each cliff on a numeric axis down to neighbouring values, and
	// adds the cases tried as records. It holds all records in memory.
	Refine bool

	// Each, if set, gets every record in turn, those that Resume found too.
	Each func(r *results.Record, resumed bool)
	// Warn, if set, is told of lines that Resume skips.
	Warn func(text string)
}

// Cases returns how many cases a run with these options has, before refining.
func (s *Sweep) Cases(o Options) int {
	if o.Shards < 1 {
		return s.Total
	}
	return (s.Total - o.Shard + o.Shards - 1) / o.Shards
}

// RunCase runs one case of the sweep by itself, counting from 0, and writes nothing.
func (s *Sweep) RunCase(ctx context.Context, index int) (results.Record, error) {
	within := index
	for b := range s.spec.blocks {
		if within < 0 || within >= b.count {
			within -= b.count
			continue
		}
		job := b.jobs()(within)
		r, err := s.engine.Run(ctx, job.Case, job.Spec)
		r.Sweep = &results.Sweep{ID: s.ID, Name: s.spec.Name, Index: index, Total: s.Total}
		r.Name = b.name
		s.addLog(&r)
		return r, err
	}
	return results.Record{}, usererr.Errorf("there is no case %d of %d; cases count from 0", index, s.Total)
}

// A run is one call of Run.
type run struct {
	*Sweep
	Options
	writer *results.Writer
	done   bitset
	// kept holds, for refining, the sweep's records by index.
	kept map[int]*results.Record
}

// Run runs the sweep. If it fails or is cancelled, the records so far stay in
// the file, which Resume can finish.
func (s *Sweep) Run(ctx context.Context, o Options) (err error) {
	switch {
	case o.Shards < 0 || o.Shard < 0 || o.Shard >= max(o.Shards, 1):
		return usererr.Errorf("there is no shard %d of %d; shards count from 0", o.Shard, o.Shards)
	case o.Refine && o.Shards > 1:
		return usererr.Errorf("a shard cannot be refined, since its neighbours are in other shards; " +
			"join the files with cat, and resume that with --refine")
	case o.Resume && (o.Overwrite || o.File == ""):
		return usererr.Errorf("resuming needs a file to finish, and cannot also overwrite it")
	}
	r := &run{Sweep: s, Options: o, done: make(bitset, s.Total/64+1), kept: map[int]*results.Record{}}
	if r.Warn == nil {
		r.Warn = func(string) {}
	}
	if o.File != "" {
		out, openErr := openResultsFile(o)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, out.close(err == nil)) }()
		r.File = out.file.Name()
		if o.Resume {
			if err := r.resume(ctx, out); err != nil {
				return err
			}
		}
		r.Writer = out.file
	}
	if r.Writer != nil {
		r.writer = results.NewWriter(r.Writer)
	}
	next := -1
	err = s.engine.RunAll(ctx, r.jobs, func(records []results.Record) error {
		return r.emit(records, func() int {
			for next++; !r.wanted(next); {
				next++
			}
			return next
		})
	})
	if err != nil || !o.Refine {
		return err
	}
	return r.refine(ctx)
}

func (r *run) wanted(index int) bool {
	return (r.Shards < 1 || index%r.Shards == r.Shard) && !r.done.has(index)
}

func (r *run) jobs(yield func(engine.Job) bool) {
	first := 0
	for b := range r.spec.blocks {
		job := b.jobs()
		for i := range b.count {
			if r.wanted(first+i) && !yield(job(i)) {
				return
			}
		}
		first += b.count
	}
}

// emit gives new records their places in the sweep, and writes them out.
func (r *run) emit(records []results.Record, nextIndex func() int) error {
	places := make([]results.Sweep, len(records))
	for i := range records {
		places[i] = results.Sweep{ID: r.ID, Name: r.spec.Name, Index: nextIndex(),
			Total: r.Total, Shard: r.Shard, Shards: r.Shards}
		records[i].Sweep = &places[i]
		if places[i].Index < r.Total { // A refined case comes with its name.
			records[i].Name = r.nameAt(places[i].Index)
		}
		r.addLog(&records[i])
		if r.writer != nil {
			if err := r.writer.Write(records[i]); err != nil {
				return err
			}
		}
	}
	if r.writer != nil {
		if err := r.writer.Flush(); err != nil {
			return err
		}
	}
	for i := range records {
		r.see(&records[i], false)
	}
	return nil
}

func (r *run) see(record *results.Record, resumed bool) {
	if r.Refine {
		r.kept[record.Sweep.Index] = record
	}
	if r.Each != nil {
		r.Each(record, resumed)
	}
}

type bitset []uint64

func (b bitset) has(i int) bool { return b[i/64]&(1<<(i%64)) != 0 }
func (b bitset) set(i int)      { b[i/64] |= 1 << (i % 64) }
