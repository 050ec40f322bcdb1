// Package cardfigures turns the file of `convcliff selftest --full` into test figures, and holds planning to them.
//
// `make card-evidence FILE=...` saves what a real card answered under testdata, notes which of its figures
// planning gives exactly, and writes the table in docs/evidence.md. The tests then require those figures for good.
package cardfigures

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/engine/targets"
	"github.com/convcliff/convcliff/internal/output"
	"github.com/convcliff/convcliff/internal/report/doc"
	"github.com/convcliff/convcliff/internal/selftest"
	"github.com/convcliff/convcliff/results"
)

// Paths from the root of the repository.
const (
	folder = "internal/testkit/cardfigures/testdata"
	page   = "docs/evidence.md"
)

// A Card holds what one card answered with one cuDNN.
type Card struct {
	Device  string   `json:"device"` // its built-in row, for which planning is asked
	GPU     string   `json:"gpu"`
	Driver  string   `json:"driver"`
	Torch   string   `json:"torch"`
	CuDNN   string   `json:"cudnn"`
	Figures []Figure `json:"figures"`
}

// A Kind is a kind of figure.
type Kind string

// The kinds.
const (
	FirstPlan Kind = "first plan"
	Ranking   Kind = "ranking"
	Peak      Kind = "peak"
)

// A Figure is one answer of the card's: cuDNN's plans for a case, or its peak in PyTorch.
type Figure struct {
	Kind      Kind           `json:"kind"`
	Case      conv.Case      `json:"case"`
	Plans     selftest.Plans `json:"plans,omitzero"`
	PeakBytes int64          `json:"peak_bytes,omitempty"`
	// Exact is whether planning gave the same when the figure was last saved.
	Exact bool `json:"exact"`
}

// fakeDriver starts the version of the test double's driver.
const fakeDriver = "999."

// FromReport takes the figures out of a self-test that ran on a real card.
func FromReport(r *selftest.Report) (*Card, error) {
	switch {
	case r.Env == nil || r.Target == nil:
		return nil, errors.New("the self-test ran without a GPU")
	case r.Env.Driver == "" || strings.HasPrefix(r.Env.Driver, fakeDriver):
		return nil, fmt.Errorf("the driver is %q, so the file may be from a test double", r.Env.Driver)
	case !slices.ContainsFunc(devices.All(), func(p devices.Profile) bool { return p.Name == r.Target.Device }):
		return nil, fmt.Errorf("the %s has no row in internal/devices/cards.csv; add one first", r.Env.GPU)
	}
	c := &Card{Device: r.Target.Device, GPU: r.Env.GPU, Driver: r.Env.Driver, CuDNN: string(r.Env.CuDNNLoaded)}
	for _, check := range r.Checks {
		for _, ranking := range check.Rankings {
			figure := Figure{Kind: FirstPlan, Case: ranking.Case, Plans: ranking.Live}
			if ranking.Whole {
				figure.Kind = Ranking
			}
			c.Figures = append(c.Figures, figure)
		}
		for _, record := range check.Records {
			// Under benchmark the peak depends on a race, which planning cannot know.
			if record.Target.Runner == "torch" && record.Target.CuDNN == c.CuDNN &&
				record.Status == results.OK && record.PeakBytes != nil && !record.Case.Benchmark {
				c.Torch = record.Target.Torch
				c.Figures = append(c.Figures, Figure{Kind: Peak, Case: record.Case, PeakBytes: *record.PeakBytes})
			}
		}
	}
	if len(c.Figures) == 0 {
		return nil, errors.New("the self-test has no plans and no peaks from the card")
	}
	return c, nil
}

// Replan plans each figure with a cuDNN, by version or path, and sets Exact. It returns those that were exact before,
// and are no longer.
func (c *Card) Replan(ctx context.Context, e *engine.Engine, cudnn string) (lost []Figure, err error) {
	bare, err := e.Open(ctx, engine.Spec{Device: c.Device, Torch: targets.None, CuDNN: cudnn})
	if err != nil {
		return nil, err
	}
	for i, f := range c.Figures {
		var exact bool
		if f.Kind == Peak {
			var r results.Record
			r, err = e.Run(ctx, f.Case, engine.Spec{Device: c.Device, Torch: c.Torch, CuDNN: cudnn})
			exact = r.Status == results.OK && r.PeakBytes != nil && *r.PeakBytes == f.PeakBytes
		} else {
			var plans selftest.Plans
			plans, err = selftest.Rank(ctx, bare, f.Case, f.Kind == Ranking)
			exact = plans.FirstDifference(f.Plans) < 0
		}
		if err != nil {
			return nil, err
		}
		if c.Figures[i].Exact = exact; f.Exact && !exact {
			lost = append(lost, f)
		}
	}
	return lost, nil
}

// Save writes the card into a repository. scripts/test-deps.sh reads the cuDNN's version from the file's name.
func (c *Card) Save(root string) error {
	text, err := json.Marshal(c)
	if err == nil {
		err = os.MkdirAll(filepath.Join(root, folder), 0o755)
	}
	if err != nil {
		return err
	}
	byLine := strings.ReplaceAll(string(text), `{"kind":`, "\n"+`{"kind":`) // so that a change shows in a diff
	return output.WriteBytes(filepath.Join(root, folder, c.Device+"_"+filepath.Base(c.CuDNN)+".json"), []byte(byLine+"\n"))
}

// Saved returns the cards of a repository.
func Saved(root string) (cards []*Card, err error) {
	files, _ := filepath.Glob(filepath.Join(root, folder, "*.json")) // The pattern is valid.
	for _, file := range files {
		text, err := os.ReadFile(file)
		c := new(Card)
		if err == nil {
			err = json.Unmarshal(text, c)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		cards = append(cards, c)
	}
	return cards, nil
}

// table returns the Markdown that says how many of each card's figures are exact.
func table(cards []*Card) string {
	if len(cards) == 0 {
		return "None yet: the self-test has not run on hardware.\n"
	}
	t := doc.NewTable("Card", "Driver", "PyTorch", "cuDNN", ">First plans", ">Whole rankings", ">Peaks in PyTorch")
	for _, c := range cards {
		exact, all := map[Kind]int{}, map[Kind]int{}
		for _, f := range c.Figures {
			if all[f.Kind]++; f.Exact {
				exact[f.Kind]++
			}
		}
		count := func(kind Kind) string { return fmt.Sprintf("%d of %d", exact[kind], all[kind]) }
		t.Add(c.GPU, c.Driver, c.Torch, c.CuDNN, count(FirstPlan), count(Ranking), count(Peak))
	}
	var d doc.Document
	d.Table(t)
	return d.Markdown()
}

var tablePlace = regexp.MustCompile(`(?s)(<!-- card-evidence -->\n).*?(<!-- /card-evidence -->)`)

// pageWith returns the page of a repository as it is, and with the table of its saved cards.
func pageWith(root string) (now, wanted []byte, err error) {
	cards, err := Saved(root)
	if err != nil {
		return nil, nil, err
	}
	if now, err = os.ReadFile(filepath.Join(root, page)); err != nil {
		return nil, nil, err
	}
	at := tablePlace.FindSubmatchIndex(now)
	if at == nil {
		return nil, nil, fmt.Errorf("%s has lost the comments that mark the table's place", page)
	}
	return now, slices.Concat(now[:at[3]], []byte(table(cards)), now[at[4]:]), nil
}

// WriteTable brings the table in a repository's docs up to date with its saved cards.
func WriteTable(root string) error {
	_, wanted, err := pageWith(root)
	if err != nil {
		return err
	}
	return output.WriteBytes(filepath.Join(root, page), wanted)
}
