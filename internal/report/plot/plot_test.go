package plot

import (
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/report/chart"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/results"
)

// across repeats records for each value of a key of the case or the target.
func across(records []results.Record, key string, values ...string) (all []results.Record) {
	for _, value := range values {
		for _, r := range records {
			switch key {
			case "cudnn":
				r.Target.CuDNN, r.Env.CuDNNLoaded = value, results.Text(value)
			case "device":
				r.Target.Device = value
			default:
				if err := r.Case.Set(key, value); err != nil {
					panic(err)
				}
			}
			all = append(all, r)
		}
	}
	return all
}

func TestCharts(t *testing.T) {
	line := grid(41, 1, nil)
	versions := []string{"9.20.0", "9.8.0", "9.10.2"}
	manyLines := across(across(line, "cudnn", versions...), "dtype", "fp16", "bf16", "fp32")
	measured := grid(41, 1, func(r *results.Record) {
		r.Evidence, r.Env.GPU, r.Time, r.TFLOPS = results.Measured, "Test GPU", timed(5), new(float64(r.Case.InChannels))
		if setWorkspace(r, 0); r.Case.InChannels > 50 {
			r.Time = timed(40)
		}
	})
	transposed := []results.Record{madeUp(32, 370), madeUp(32, 370)}
	transposed[1].Case = conv.New(32, 32, conv.Shape{64, 64}, conv.Shape{3})
	transposed = across(transposed, "transposed", "true")
	plans := madeUp(32, 370)
	for i, ms := range []float64{9, 3, 30, 4} {
		plans.Plans = append(plans.Plans, results.Plan{Pass: conv.Forward, Algorithm: fmt.Sprint("eng", i), WorkspaceBytes: int64(i%3) << 30, Chosen: i == 0, Time: timed(ms)})
	}
	for name, c := range map[string]struct {
		records []results.Record
		options Options
		want    []string
	}{
		"one record":       {line[:1], Options{}, []string{whereMemoryGoes, "input", "workspace", "6.08 GiB"}},
		"one point":        {line[:1], Options{Kind: "line", X: "batch"}, []string{"Peak memory by batch"}},
		"a cliff's sides":  {line[30:32], Options{}, []string{"from 62 to 63 input channels", "in_channels=62", "out of memory"}},
		"no cliff":         {line[:20], Options{}, []string{"Peak memory by in_channels (C)", "!→", "!log scale"}},
		"nothing fits":     {line[31:], Options{}, []string{"nothing fits", "out of memory", "test-gpu holds 80.00 GiB"}},
		"no workspaces":    {grid(9, 1, func(r *results.Record) { setWorkspace(r, 0) }), Options{Y: "workspace", Scale: "log"}, []string{"Workspace by", "!log scale"}},
		"a wide range":     {grid(9, 1, func(r *results.Record) { setWorkspace(r, (r.Case.InChannels-32)<<(r.Case.InChannels-14)) }), Options{}, []string{"Workspace (log scale)"}},
		"a title":          {line, Options{Title: "Mine"}, []string{"Mine", "!Peak memory jumps"}},
		"categories":       {across(line[:1], "dtype", "fp16", "bf16"), Options{X: "dtype"}, []string{whereMemoryGoes, "fp16", "bf16"}},
		"small multiples":  {manyLines, Options{}, []string{"cuDNN 9.8.0 cuDNN 9.10.2 cuDNN 9.20.0", "fp16 bf16 fp32", "Likewise for fp16, cuDNN 9.10.2;"}},
		"chosen series":    {manyLines, Options{By: []string{"dtype"}}, []string{"fp16 bf16 fp32 out of memory"}},
		"too many panels":  {grid(41, 20, nil), Options{Kind: "line"}, []string{"the 12 of 20 panels"}},
		"too many bars":    {grid(41, 2, nil), Options{Kind: "bars"}, []string{"the largest 48 of 82 records"}},
		"heat map":         {grid(41, 8, nil), Options{}, []string{"Peak memory by in_channels and size.0", "a cliff's edge", "does not fit", "size.0 (D)"}},
		"heat map, turned": {grid(41, 3, nil), Options{X: "size.0", Y: "in-channels"}, []string{"Peak memory by size.0 and in_channels"}},
		"a large heat map": {grid(250, 7, nil), Options{}, []string{"the worst of several cases"}},
		"history table":    {across(line[:9], "cudnn", versions...), Options{Kind: "history"}, []string{"no regression", "by cuDNN 9.8.0 9.10.2 9.20.0 in_channels=32"}},
		"times":            {measured, Options{}, []string{"Time jumps 8.0× from 50 to 51 input channels", "Median time", "41 measured (run on Test GPU)"}},
		"speeds":           {measured, Options{Y: "tflops"}, []string{"Speed, in TFLOP/s by in_channels", "!Peak memory"}},
		"timed plans":      {[]results.Record{plans}, Options{}, []string{"The fastest is eng1 (3 ms, 1.00 GiB)", "takes 3× as long"}},
		"invalid records":  {append(line[:5:5], results.Record{Status: results.Invalid}), Options{}, []string{"Left out as no convolution: 1 record"}},
		"mixed dimensions": {transposed, Options{}, []string{"ConvTranspose(32, 32, 3) on"}},
		"a hostile name":   {across(line, "device", hostile, "other"), Options{}, []string{hostile}},
	} {
		t.Run(name, func(t *testing.T) { wantText(t, drawn(t, c.records, c.options), c.want...) })
	}
}

func TestOnlyCliffsWithOneCauseShareANote(t *testing.T) {
	records := across(grid(41, 1, nil), "cudnn", "9.10.2", "9.20.0")
	for i := range records {
		if r := &records[i]; r.Case.InChannels >= 63 {
			reason := map[string]string{"9.10.2": "one reason", "9.20.0": "another reason"}[r.Target.CuDNN]
			r.Backend, r.Rule = results.BackendNative, &results.Rule{ID: reason, Text: reason}
		}
	}
	wantText(t, drawn(t, records, Options{}), "One reason", "Another reason", "!Likewise")
}

func TestBadOptions(t *testing.T) {
	line := grid(9, 1, nil)
	for _, c := range []struct {
		records []results.Record
		options Options
		want    string
	}{
		{nil, Options{}, "no records"},
		{[]results.Record{{Status: results.Invalid, Reason: "why"}}, Options{}, "every record is invalid: why"},
		{[]results.Record{{Status: results.OK}}, Options{}, "cannot draw record 0"},
		{line, Options{X: "in_chanels"}, "in_channels"},
		{line, Options{X: "batch"}, "what varies is in_channels"},
		{line, Options{Y: "peek"}, "peak"},
		{line, Options{Y: "time"}, "only a sweep on a GPU"},
		{line, Options{Kind: "pie"}, "heatmap"},
		{line, Options{Scale: "ln"}, "linear"},
		{line, Options{X: "in_channels", By: []string{"in_channels"}}, "cannot also"},
		{line, Options{Kind: "heatmap"}, "two keys that vary"},
		{line, Options{Kind: "history"}, "two or more versions"},
		{line, Options{Kind: "plans"}, "--plans all"},
		{line[:1], Options{Kind: "line"}, "a key that varies"},
		{grid(9, 9, nil), Options{By: []string{"size.0"}}, "would make 9 series"},
	} {
		if _, err := tryDraw(c.records, c.options); !usererr.IsBad(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want bad input with %q", c.options, err, c.want)
		}
	}
}

func TestStackAddsUpToThePeak(t *testing.T) {
	r := madeUp(32, 370)
	r.Allocations = append(r.Allocations, results.Allocation{Kind: "copy", Bytes: new(int64(1 << 40)), NotAtPeak: true})
	var got []int64
	for _, segment := range stack(&r, float64(*r.PeakBytes)) {
		got = append(got, int64(segment.Value))
	}
	rest := r.Case.WeightBytes() + r.Case.BiasBytes()
	if want := []int64{r.Case.InputBytes(), 0, r.Case.OutputBytes(), 0, 0, *r.WorkspaceBytes, rest}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPointsStandWhereTheirTicksSay(t *testing.T) {
	records := grid(41, 1, nil)
	c, err := tryDraw(records, Options{Y: "peak"})
	must(t, err)
	tick := map[string]float64{}
	for _, label := range c.Labels() {
		tick[label.Text] = map[bool]float64{true: label.Center().Y, false: label.Center().X}[strings.HasSuffix(label.Text, "GiB") || label.Text == "0"]
	}
	for _, spot := range c.Spots {
		r := records[spot.ID]
		channels := 40 + 20*(spot.X-tick["40"])/(tick["60"]-tick["40"])
		gib := 100 * (spot.Y - tick["0"]) / (tick["100 GiB"] - tick["0"])
		if got, want := fmt.Sprintf("%.2f %.2f", channels, gib), fmt.Sprintf("%d.00 %.2f", r.Case.InChannels, float64(*r.PeakBytes)/(1<<30)); got != want {
			t.Errorf("a point reads %s, want %s", got, want)
		}
	}
	if len(c.Spots) != len(records) {
		t.Errorf("%d spots for %d records", len(c.Spots), len(records))
	}
}

func TestSaveWritesAPNG(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chart.PNG")
	must(t, Save(path, grid(41, 1, nil), Options{}))
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	picture, err := png.Decode(file)
	must(t, err)
	blue := 0
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if r, g, b, _ := picture.At(x, y).RGBA(); uint8(r) == chart.Blue.R && uint8(g) == chart.Blue.G && uint8(b) == chart.Blue.B {
				blue++
			}
		}
	}
	if picture.Bounds().Dx() != 2*chart.Wide || blue < 5000 {
		t.Errorf("the picture is %v, with %d pixels of the series", picture.Bounds(), blue)
	}
}

func TestCheckPath(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "folder.svg"), 0o700))
	for name, want := range map[string]string{"a.jpg": ".svg or .png", "a": ".svg or .png", "no/a.svg": "there is no folder", "folder.svg": "not a file"} {
		if err := CheckPath(filepath.Join(dir, name)); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func BenchmarkSave(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		for name, records := range map[string][]results.Record{"line.svg": grid(n, 1, nil), "heat.png": grid(n/100, 100, nil), "report.html": grid(n/100, 100, nil)} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				path := filepath.Join(b.TempDir(), name)
				for b.Loop() {
					must(b, Save(path, records, Options{}))
				}
			})
		}
	}
}
