package repro

import (
	"errors"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/explain"
	"github.com/convcliff/convcliff/internal/version"
	"github.com/convcliff/convcliff/results"
)

// invented returns a record whose workspace doubles in one release.
func invented(t *testing.T, release, firstBad string) results.Record {
	workspace := int64(1 << 30)
	if version.Compare(release, firstBad) >= 0 {
		workspace *= 2
	}
	return results.Record{
		Case: questionOf(t, unet).Case, Target: results.Target{Device: "a100-80gb", Torch: "2.10.0", CuDNN: release},
		Env: results.Env{CuDNNLoaded: results.Text(release)}, Evidence: results.Planned, Status: results.OK, Backend: results.BackendCuDNN,
		TensorCores: new(true), WorkspaceBytes: &workspace, PeakBytes: new(workspace + 1<<30), PeakIs: results.PeakComputed,
	}
}

// halved bisects between two releases, and returns those that it asked for.
func halved(t *testing.T, good, bad string, plan trial) (b *bisection, asked []string) {
	t.Helper()
	older, _ := plan(good)
	newer, _ := plan(bad)
	b = newBisection(&older, &newer)
	err := b.halve(t.Context(), func(release string) (results.Record, error) {
		asked = append(asked, release)
		return plan(release)
	})
	if err != nil {
		t.Fatal(err)
	}
	return b, asked
}

func TestBisectingFindsEveryReleaseInTheFewestSteps(t *testing.T) {
	releases := version.CuDNNBetween("9.8", version.NewestCuDNN())
	most := bits.Len(uint(len(releases) - 2))
	for i := 1; i < len(releases); i++ {
		want := releases[i]
		b, asked := halved(t, releases[0], version.NewestCuDNN(),
			func(release string) (results.Record, error) { return invented(t, release, want), nil })
		if step := b.history().Bad; !step.Pinned || step.To != want || step.From != releases[i-1] || len(asked) > most {
			t.Errorf("want %s in %d steps; got %+v after %q", want, most, step, asked)
		}
	}
}

func TestAReleaseThatCannotBeJudgedIsNamedAndNotClaimed(t *testing.T) {
	for want, spoil := range map[string]func(*results.Record){
		"could not install":    nil,
		"in another way":       func(r *results.Record) { r.Backend = results.BackendNative },
		"9.20.0 stood in for ": func(r *results.Record) { r.Env.CuDNNLoaded = "9.20.0" },
	} {
		b, _ := halved(t, "9.17.1", "9.20.0", func(release string) (results.Record, error) {
			r := invented(t, release, "9.19.0")
			if release != "9.18.1" {
				return r, nil
			}
			if spoil == nil {
				return r, errors.New("could not install:\n  details")
			}
			spoil(&r)
			return r, nil
		})
		report := &Report{request: &Request{bisection: b}, history: b.history(), axis: "cudnn"}
		wantIn(t, report.firstBad(), "cuDNN 9.19.0 or an earlier one after 9.18.0; not tried: 9.18.1. 9.18.1 was skipped: ", want, "!details")
	}
}

func TestOnlyALaterReleaseIsBisected(t *testing.T) {
	for name, change := range map[string]func(good, bad *results.Record){
		"another card":  func(_, bad *results.Record) { bad.Target.Device = "t4" },
		"another case":  func(_, bad *results.Record) { bad.Case.Batch = 2 },
		"an older one":  func(good, _ *results.Record) { good.Target.CuDNN = "9.24.0" },
		"no release":    func(good, _ *results.Record) { good.Target.CuDNN = "none" },
		"both products": func(_, bad *results.Record) { bad.Target.Torch = "2.11.0" },
	} {
		good, bad := invented(t, "9.17.1", "9.19.0"), invented(t, "9.20.0", "9.19.0")
		change(&good, &bad)
		if newBisection(&good, &bad) != nil {
			t.Errorf("%s is bisected", name)
		}
	}
}

func TestAKnownFaultIsNotToBeFiled(t *testing.T) {
	const layer = "in_channels=16 out_channels=16 kernel=1x3x3 size=124x1282x722 dtype=bf16 torch=2.8 device=h100-80gb"
	_, files := written(t, newBench(t), &Request{Bad: questionOf(t, layer)})
	opening, _, _ := strings.Cut(files["report.md"], "## ")
	wantIn(t, opening, "may give wrong output (cuDNN 9.10.2", "do not file this. It is known", "mended in cuDNN 9.15", "issues/163539>")
}

func TestAFaultIsMendedOnlyIfTheNewestReleaseIsShownFreeOfIt(t *testing.T) {
	good, bad := invented(t, "9.18.1", "9.19.0"), invented(t, "9.19.0", "9.19.0")
	for want, changes := range map[bool][]func(*results.Record){
		true: {func(*results.Record) {}},
		false: {
			func(r *results.Record) { r.WorkspaceBytes = bad.WorkspaceBytes },
			func(r *results.Record) { r.TensorCores = new(false) },
			func(r *results.Record) { r.Faults = []string{"engine-5-forward"} },
			func(r *results.Record) { r.Env.CuDNNLoaded = "9.18.1" },
			func(r *results.Record) { r.Status = results.Crashed },
		},
	} {
		for i, change := range changes {
			newest := invented(t, "9.28.1", "99")
			change(&newest)
			r := &Report{
				Owner: explain.CuDNN, request: &Request{bisection: newBisection(&good, &bad)},
				good: &reportCase{record: good}, bad: &reportCase{record: bad}, onCuDNNs: []results.Record{good, bad, newest},
			}
			r.explanation, r.difference = &explain.Explanation{}, r.findDifference()
			o := r.objection()
			if (o != nil) != want || want && o.text != "It is already mended: cuDNN 9.28.1 is not affected." {
				t.Errorf("change %d of those that want %v: got %+v", i, want, o)
			}
		}
	}
}

func TestACrashThatIsMendedIsNotToBeFiled(t *testing.T) {
	good, bad, newest := invented(t, "9.10.2", "99"), invented(t, "9.17.1", "99"), invented(t, "9.28.1", "99")
	bad.Status, bad.PeakBytes, bad.WorkspaceBytes, bad.TensorCores = results.Crashed, nil, nil, nil
	r := &Report{
		Owner: explain.CuDNN, request: &Request{comparison: true}, explanation: &explain.Explanation{},
		good: &reportCase{record: good}, bad: &reportCase{record: bad}, onCuDNNs: []results.Record{good, bad, newest},
	}
	r.difference = r.findDifference()
	if got := r.mendedIn(); got != "cuDNN 9.28.1" {
		t.Errorf("it is mended in %q", got)
	}
}

// The published plans of the fp32 channels-last layer stand in for installing each release.
func TestTheChannelsLastRegressionTakesTwoDownloads(t *testing.T) {
	records, _, err := results.Load("../../results/baselines/channels-last-3d.jsonl.gz")
	if err == nil {
		records, err = results.Where(records, "device=a100-80gb", "in_channels=64", "out_channels=64")
	}
	if err != nil {
		t.Fatal(err)
	}
	b, asked := halved(t, "9.17.1", "9.20.0", func(release string) (results.Record, error) {
		return records[slices.IndexFunc(records, func(r results.Record) bool { return r.Target.CuDNN == release })], nil
	})
	if step := b.history().Bad; !step.Pinned || step.To != "9.19.0" || !slices.Equal(asked, []string{"9.18.1", "9.19.0"}) {
		t.Errorf("got %+v after %q", step, asked)
	}
}
