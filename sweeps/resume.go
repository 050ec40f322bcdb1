package sweeps

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// resume notes which cases the file holds. Only once all of it has proved to be
// this sweep's does it change the file, by mending its last line.
func (r *run) resume(ctx context.Context, out *resultsFile) error {
	f, err := os.Open(r.File)
	if err != nil {
		return err
	}
	defer f.Close()
	const start = `{"format":`
	head := make([]byte, len(start))
	n, _ := f.ReadAt(head, 0) // A shorter file is judged by what it has.
	head = bytes.TrimRight(head[:n], "\x00")
	if !bytes.HasPrefix([]byte(start), head) {
		return usererr.Errorf("%s is not a results file as a sweep writes it, so it cannot be resumed", r.File)
	}
	torn := false
	for record, err := range results.Read(f, r.File) {
		if line, ok := errors.AsType[*results.LineError](err); ok {
			torn = line.Torn
			r.Warn(line.Error() + "; its case runs again")
			continue
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if err := r.foreign(&record); err != nil {
			return err
		}
		if index := record.Sweep.Index; index >= r.Total {
			r.see(&record, true)
		} else if !r.done.has(index) {
			r.done.set(index)
			r.see(&record, true)
		}
	}
	return mendEnd(f, out.file, torn)
}

// foreign returns why a record is not from this run, if it is not.
func (r *run) foreign(record *results.Record) error {
	s := record.Sweep
	_, sameTarget := r.asked[record.UsualTarget()]
	switch {
	case s != nil && s.ID == r.ID && (r.Shards < 1 || s.Shards == r.Shards && s.Shard == r.Shard):
		return nil
	case s != nil && s.ID == r.ID && s.Shards > 0:
		return usererr.Errorf("cannot resume %s: it holds shard %d/%d, not %d/%d",
			r.File, s.Shard, s.Shards, r.Shard, r.Shards)
	case s != nil && s.ID == r.ID:
		return usererr.Errorf("cannot resume %s: it is from the undivided sweep, not from shard %d/%d",
			r.File, r.Shard, r.Shards)
	case record.Evidence == results.Planned && record.Env.Planning != results.PlanningMethod:
		return usererr.Errorf("cannot resume %s: convcliff %s planned it, and the same cuDNN may now give other plans; "+
			"the file still opens, but sweep again into a new one", r.File, phrase.Printable(phrase.Clip(record.Env.Convcliff)))
	case !sameTarget:
		return usererr.Errorf("cannot resume %s: it is from another sweep, on another target (%s)",
			r.File, phrase.Printable(record.Target.String()))
	}
	return usererr.Errorf("cannot resume %s: it is from another sweep; the cases, --plans, "+
		"the profile, the cuDNN that plans or the variables that bear on plans (%s in the file) have changed",
		r.File, cmp.Or(phrase.Printable(record.Env.Variables), "none"))
}

// mendEnd leaves the file ending in a line end: it cuts a torn last line off, and closes a whole one.
func mendEnd(reader, writer *os.File, torn bool) error {
	size, err := reader.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	lineStart, block := int64(0), make([]byte, 1<<16)
	for end := size; end > 0 && lineStart == 0; end -= int64(len(block)) {
		from := max(end-int64(len(block)), 0)
		if _, err := reader.ReadAt(block[:end-from], from); err != nil {
			return err
		}
		if i := bytes.LastIndexByte(block[:end-from], '\n'); i >= 0 {
			lineStart = from + int64(i) + 1
		}
	}
	line := make([]byte, size-lineStart)
	if _, err := reader.ReadAt(line, lineStart); err != nil || len(line) == 0 {
		return err
	} else if torn && bytes.Count(line, []byte(`{"format":`)) <= 1 {
		return writer.Truncate(lineStart)
	}
	_, err = writer.WriteString("\n")
	return err
}

// Progress says how far the file of a run that stopped has got, or is "" if it cannot be resumed.
func (s *Sweep) Progress(run Options) string {
	path := output.Continue(run.File).Path
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	count := 0
	for r, err := range results.Read(file, path) {
		if err != nil {
			continue
		}
		if r.Sweep == nil || r.Sweep.ID != s.ID {
			return ""
		}
		count++
	}
	if path != run.File {
		return fmt.Sprintf("%s is as it was, and %d of %d cases are in %s; "+
			"the same command with --resume and no --force finishes that and replaces it.",
			run.File, count, s.Cases(run), path)
	} else if run.Overwrite && count == s.Cases(run) { // It is the old file: no new record was written.
		return ""
	}
	return fmt.Sprintf("%d of %d cases are in %s; the same command with --resume finishes it.",
		count, s.Cases(run), run.File)
}
