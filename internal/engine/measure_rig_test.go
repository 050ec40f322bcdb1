package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/testkit/gputest"
	"github.com/convcliff/convcliff/results"
)

// Keys over those of the small layer that rig.run starts from.
const (
	unetKeys   = "size=370x370x250 batch=1 out_channels=32 dtype=fp16 "
	hungryKeys = "size=128x128x64 in_channels=32 out_channels=32 dtype=fp16 " // Its first plan has a workspace of 256 MiB.
)

// A rig is a measuring bench on a fake machine.
type rig struct {
	*gputest.Machine
	*testing.T
	engine *engine.Engine
	prefix string
}

// onFakes runs each test with a bench of its own, on one machine with cuDNN 9.10.2.
func onFakes(t *testing.T, tests map[string]func(*rig)) {
	m := gputest.Use(t)
	prefix := m.CuDNN(t, "9.10.2")
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			defer m.Reset(t)
			r := &rig{Machine: m, T: t, prefix: prefix}
			r.with(engine.Options{})
			test(r)
		})
	}
}

func (r *rig) with(o engine.Options) {
	o.Python, o.Measure = "none", true
	r.engine = engine.New(o)
	r.Cleanup(r.engine.Close)
}

func (r *rig) set(key string, value any) { r.Set(r.T, key, value) }

func (r *rig) job(settings string) engine.Job {
	r.Helper()
	job := engine.Job{Case: conv.Default(), Spec: engine.Spec{Device: "cuda:0", Torch: "2.10", CuDNN: r.prefix}}
	for setting := range strings.FieldsSeq("batch=2 in_channels=4 out_channels=8 size=9x10 kernel=3 padding=1 " + settings) {
		key, value, _ := strings.Cut(setting, "=")
		set := job.Case.Set
		if slices.Contains(engine.SpecKeys(), key) {
			set = job.Spec.Set
		}
		if err := set(key, value); err != nil {
			r.Fatal(err)
		}
	}
	return job
}

func (r *rig) run(settings string, want results.Status) results.Record {
	r.Helper()
	job := r.job(settings)
	record, err := r.engine.Run(r.Context(), job.Case, job.Spec)
	if err != nil || record.Status != want {
		r.Fatalf("%s: status %q (%s), error %v; want %s", settings, record.Status, record.Reason, err, want)
	}
	return record
}

func (r *rig) runAll(settings ...string) (records []results.Record) {
	r.Helper()
	var jobs []engine.Job
	for _, s := range settings {
		jobs = append(jobs, r.job(s))
	}
	err := r.engine.RunAll(r.Context(), slices.Values(jobs), func(some []results.Record) error {
		if records = append(records, some...); len(some) != 1 {
			return errors.New("measured records came in a batch")
		}
		return nil
	})
	if err != nil {
		r.Fatal(err)
	}
	return records
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) says(text string, lines ...string) {
	r.Helper()
	if !strings.Contains(strings.Join(lines, "\n"), text) {
		r.Errorf("%q is not in %q", text, lines)
	}
}

func (r *rig) refuses(settings, text string) {
	r.Helper()
	_, err := r.engine.Open(r.Context(), r.job(settings).Spec)
	r.says(text, fmt.Sprint(err))
}
