package repro

import (
	"cmp"
	"context"
	"slices"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/intake"
	"github.com/convcliff/convcliff/internal/phrase"
	"github.com/convcliff/convcliff/internal/report/cmdline"
	"github.com/convcliff/convcliff/internal/usererr"
)

// A Choice is what the user said to report.
type Choice struct {
	*intake.Given
	// Paths are the arguments, which may be results files. HasLayer is whether --layer was given.
	Paths    []string
	HasLayer bool
	// Cliff and Regression count from 1, and are nil if not given.
	Cliff, Regression *int
	// By and MinChange number the regressions, as they do in compare.
	By        string
	MinChange int64
	// Warn is told what was wrong with the results files.
	Warn func(texts ...string)
}

// Request reads what was given. The target flags may hold a range of releases, such as --cudnn 9.17..9.20.
func (c Choice) Request(ctx context.Context, e *engine.Engine) (*Request, error) {
	request, err := input.Await(ctx, c.ofRecords)
	if request != nil || err != nil {
		return request, err
	}
	releases, err := takeRange(c.Keys)
	if err != nil {
		return nil, err
	}
	if releases != nil {
		return ofReleases(ctx, e.Options(), c.Given, *releases)
	}
	q, err := intake.Resolve(ctx, e, c.Given)
	return &Request{Bad: q.WithoutError()}, err
}

// ofRecords returns the request that results files make, or nil if none are given.
func (c Choice) ofRecords() (*Request, error) {
	tables := intake.Tables{Reading: c.Reading(), Warn: c.Warn}
	defer tables.Close()
	isCliff := c.Cliff != nil
	isRegression := c.Regression != nil || c.By != "" || len(c.Paths) == 2 && !isCliff
	given, number := cmp.Or(c.Cliff, c.Regression), 0
	if given != nil {
		number = *given
	}
	switch {
	case isCliff && isRegression:
		return nil, usererr.Errorf("--cliff cannot go with --regression or --by")
	case c.MinChange > 0 && !isRegression:
		return nil, usererr.Errorf("--min-change is for the regressions in results files")
	case (isCliff || isRegression) && len(c.Paths) == 0:
		return nil, usererr.Errorf("--cliff, --regression and --by need a results file")
	case given != nil && number < 1:
		return nil, usererr.Errorf("cliffs and regressions count from 1")
	case isRegression && c.By == "" && len(c.Paths) != 2:
		return nil, usererr.Errorf("a regression needs two files, OLD and NEW, or --by KEY")
	case isRegression:
		m, err := tables.Match(c.By, c.Paths)
		if err != nil {
			return nil, err
		}
		m.MinChange = c.MinChange
		return c.keepToRecords(OfRegression(m, number))
	case len(c.Paths) > 1 && !isCliff:
		return nil, usererr.Errorf("several files need --cliff N or --by KEY")
	case isCliff || len(c.Paths) == 1 && c.HoldsRecords(c.Paths[0]):
		tables.Reading = c.Reading() // Standard input may just have been looked at.
		table, err := tables.Open(c.Paths...)
		if err != nil {
			return nil, err
		}
		if isCliff || table.Cliffs().Len() > 0 {
			return c.keepToRecords(OfCliff(table, number))
		}
		q, err := c.OfOnlyRecord(table)
		return &Request{Bad: q}, err
	}
	return nil, nil
}

// keepToRecords refuses flags that would change a case or a target from a file. --device may name its profile's file.
func (c Choice) keepToRecords(request *Request, err error) (*Request, error) {
	if err != nil {
		return nil, err
	}
	if c.HasLayer || len(c.Inputs) > 0 {
		return nil, usererr.Errorf(
			"--layer and --input cannot go with a cliff or a regression, whose cases are in the file")
	}
	for _, key := range slices.Concat(conv.Keys(), engine.SpecKeys()) {
		if c.Keys.Has(key) && key != "device" {
			return nil, usererr.Errorf("%s cannot go with a cliff or a regression; --where %s=VALUE chooses among records",
				cmdline.Flag(key), key)
		}
	}
	for _, q := range []*intake.Request{&request.Bad, &request.Good} {
		if q.Target, err = c.Keys.Target(q.Target); err != nil {
			return nil, err
		}
		if !q.IsOfRecord() {
			return nil, usererr.Errorf("--device must be a profile of the records' own GPU, %s",
				phrase.Printable(q.Record.Target.Device))
		}
	}
	return request, nil
}
