package selftest

import (
	"cmp"
	"context"
	"encoding/json"
	"os"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/private"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// The default files differ, so that a quick self-test never replaces a full one.
const (
	QuickFile = "convcliff-selftest.json"
	FullFile  = "convcliff-selftest-full.json"
)

// A File keeps a self-test's report.
type File struct {
	Path string
	// Force replaces a report that is there, and Resume goes on with it.
	Force, Resume bool
}

// Run is [Run] with the report saved to the file as each check ends. A pipe or a device gets it once, at the end.
// If there is a report, the error is the context's or nil.
func (f File) Run(ctx context.Context, o Options, ended func(*Check) error) (*Report, error) {
	info, err := os.Stat(f.Path)
	isStream := err == nil && !info.Mode().IsRegular()
	if o.Earlier, err = f.open(err == nil && !isStream); err != nil {
		return nil, err
	}
	o.Ended = func(report *Report, check *Check) (err error) {
		if !isStream {
			err = f.save(report) // It comes first, since a closed pipe ends the program at its first output.
		}
		return cmp.Or(err, ended(check))
	}
	report, err := Run(ctx, o)
	if report == nil || err != nil && ctx.Err() == nil {
		return nil, err
	}
	if isStream {
		if err := f.save(report); err != nil {
			return nil, err
		}
	}
	return report, err
}

// open checks that the file may be written, and returns the report to go on from, if any.
func (f File) open(isThere bool) (*Report, error) {
	switch {
	case f.Force && f.Resume:
		return nil, usererr.Errorf("--force starts afresh and --resume goes on; give one of them")
	case isThere && !f.Force && !f.Resume:
		return nil, usererr.Errorf("%s exists; --resume goes on with it, and --force replaces it", f.Path)
	}
	if err := output.Check(f.Path, true); err != nil || !f.Resume || !isThere {
		return nil, err
	}
	return Load(f.Path)
}

func (f File) save(report *Report) error {
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return output.WriteBytes(f.Path, append(private.JSON(text), '\n'))
}

// Load reads a report's file.
func Load(path string) (*Report, error) {
	text, err := input.ReadFile(path, 256*units.MiB)
	if err != nil {
		return nil, err
	}
	var r Report
	if json.Unmarshal(text, &r) != nil || r.Format != format || len(r.Checks) == 0 {
		return nil, usererr.Errorf("%s is not a whole file from `convcliff selftest`", phrase.Printable(path))
	}
	return &r, nil
}
