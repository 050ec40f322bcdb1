package repro

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/convcliff/convcliff/internal/devices"
	"github.com/convcliff/convcliff/results"
)

func timed(r results.Record, ms float64) results.Record {
	r.Evidence, r.Target.Runner, r.Env.Driver = results.Measured, "cudnn", "580.1"
	r.Time = &results.Time{MedianMS: ms, FirstCallMS: 77}
	for i := range 12 {
		r.Time.SamplesMS = append(r.Time.SamplesMS, ms+float64(i-6)/1000)
	}
	return r
}

func TestMeasuredRecordsKeepTheirTimes(t *testing.T) {
	const layer = "in_channels=32 out_channels=32 size=64 kernel=3 dtype=fp16 layout=channels_last torch=none cudnn=9.20 "
	b := newBench(t)
	fast, slow := timed(recordOf(t, b, layer+"batch=8"), 2), timed(recordOf(t, b, layer+"batch=4"), 9)
	request, err := OfCliff(results.TableOf([]results.Record{slow, fast}), 1)
	if err != nil {
		t.Fatal(err)
	}
	_, files := written(t, b, request)
	wantIn(t, files["report.md"], "takes 9 ms against 2 ms", "batch goes from 8 to 4", "| 2 (12 samples) | 9 (12 samples) |", "| First call, ms | 77 | 77 |",
		"| measured | measured |", "A time needs a GPU", "!Nothing here ran on a GPU")
	wantIn(t, files["details.md"], "580.1")

	comparison, err := results.Match(results.TableOf([]results.Record{fast}), results.TableOf([]results.Record{timed(fast, 5)}))
	if err != nil {
		t.Fatal(err)
	}
	if request, err = OfRegression(comparison, 1); err != nil {
		t.Fatal(err)
	}
	_, files = written(t, b, request)
	wantIn(t, files["report.md"], "takes 5 ms against 2 ms", "From the old run to the new: time 2.000 ms → 5.000 ms (2.5×)", "convcliff repro old.jsonl new.jsonl")
}

func TestAProfileThatIsNotBuiltInGoesWithTheReport(t *testing.T) {
	profile, _ := devices.Load("a10")
	profile.Name = "my-card"
	path := filepath.Join(t.TempDir(), "card.json")
	if err := os.WriteFile(path, profile.File(), 0o644); err != nil {
		t.Fatal(err)
	}
	dir, files := written(t, newBench(t), &Request{Bad: questionOf(t, unet+"torch=1.13 cudnn=none device="+path)})
	wantIn(t, files["report.md"], "--device device.json", "!"+filepath.Dir(path))
	got, err := devices.Load(filepath.Join(dir, "device.json"))
	if err != nil || got.Name != "my-card" || got.ContextBytes != profile.ContextBytes || string(got.CuDNNJSON()) != string(profile.CuDNNJSON()) {
		t.Errorf("got %+v, %v", got, err)
	}
}
