package plot

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/engine"
	"github.com/convcliff/convcliff/internal/filter"
	"github.com/convcliff/convcliff/results"
)

// oddValues are spellings that a record does not hold, some of them wrong, for each type of field.
var oddValues = map[filter.Type][]string{
	filter.Count:     {"0", "48", "+64", "064", "64.0", "(64,)", "-1", "1.5", "1e3", "64x64", "99999999999999999999"},
	filter.Shape:     {"3", "64", "200", "64x64", "(64, 64, 64)", "[370,370,250]", "16×64×64", "3X3X3", "(3,)", "3x", "()", "-3"},
	filter.Bytes:     {"0", "1GiB", "10 GiB", "1.5g", "80GB", "500MiB", "1000kb", "12bytes", ".5GiB", "1.GiB", "1e9", "1PiB", "-1"},
	filter.Time:      {"2ms", "5", "0.004s", "5000us", "40 ms", ".5s", "2min"},
	filter.Number:    {"40", "33.5", "40ms"},
	filter.Version:   {"1", "1.13", "2.1", "2.10", "9.1", "9.10", "9.9", "8", "none", "latest", "2.10.0+cu128", "v2", "2."},
	filter.Choice:    {"FP16", "torch.float16", "Channels-Last", "No", "fp8"},
	filter.Algorithm: {"eng47", "eng4", "ENG22", "eng1", "eng0", "slow_conv_dilated3d"},
	filter.Names:     {"up.*", "UP.1", "down.0", "up", "*", "down.0, up.1", "(loss)"},
	filter.Text:      {"A100-80GB", "a100", "test-gpu", "torch"},
}

// randomFilter writes one to three conditions, mostly on what varies among the records.
func randomFilter(random *rand.Rand, records []results.Record) string {
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	fields := results.Fields()
	varying := slices.DeleteFunc(results.Fields(), func(f *results.Field) bool {
		return !slices.ContainsFunc(records, func(r results.Record) bool { return f.Of(&r) != f.Of(&records[0]) })
	})
	var conditions []string
	for range 1 + random.IntN(5)/2 {
		f := varying[random.IntN(len(varying))]
		if random.IntN(5) == 0 {
			f = fields[random.IntN(len(fields))]
		}
		value := func() string {
			switch n := random.IntN(30); {
			case n == 0:
				return pick("unknown", "", "nonsense", "constructor", "=1")
			case n < 6:
				return pick(slices.Concat(oddValues[f.Type], slices.Sorted(maps.Keys(f.Spellings)))...)
			}
			return cmp.Or(strings.TrimSuffix(f.Of(&records[random.IntN(len(records))]), "+"), "unknown")
		}
		name := pick(append(slices.Repeat([]string{f.Name}, 6), append(f.Aliases, strings.ToUpper(f.Name), strings.ReplaceAll(f.Name, "_", "-"))...)...)
		equal := pick("=", "=", "!=", " = ")
		conditions = append(conditions, name+pick(
			equal+value(), equal+value(), equal+value()+pick(",", ", ")+value(), equal+value()+".."+value(),
			pick("<", "<=", ">", ">=", " > ")+value(),
		))
	}
	return strings.Join(conditions, " ")
}

// A filtered is what the page shows for a filter.
type filtered struct {
	Rows  []int
	Error string
}

// filterEach puts each filter into the page, and tells its rows by their text.
func (b browser) filterEach(filters []string) []filtered {
	b.Helper()
	return eval[[]filtered](b, `(() => {
		const input = document.querySelector("#records input");
		const shown = () => [...document.querySelectorAll("#records tbody tr")].map((row) => [...row.cells].map((cell) => cell.textContent).join("|"));
		const all = shown();
		document.body.hidden = true; // That saves laying out each table.
		const answers = `+b.script(filters)+`.map((filter) => {
			input.value = filter;
			input.dispatchEvent(new Event("input"));
			return { Rows: shown().map((text) => all.indexOf(text)), Error: document.querySelector("#records .error").textContent };
		});
		document.body.hidden = false;
		return answers;
	})()`)
}

// readWhere reads a file as show --where does. It is no error if no record is kept.
func (b browser) readWhere(file []byte, filter string) ([]results.Record, error) {
	table, _, err := results.Open(results.Reading{Where: []string{filter}, Stdin: bytes.NewReader(file)}, "-")
	if err != nil {
		return results.Where(nil, filter)
	}
	defer table.Close()
	records, err := table.Records()
	must(b, err)
	return records, nil
}

// wantTheRowsOfWhere checks that the page and --where keep the same rows, and refuse the same filters.
func (b browser) wantTheRowsOfWhere(records []results.Record, filters []string) {
	b.Helper()
	identity := func(r results.Record) string { return fmt.Sprint(r.Case.Settings(), r.Target) }
	rows := map[string]int{}
	var file bytes.Buffer
	w := results.NewWriter(&file)
	for row, r := range records {
		rows[identity(r)] = row
		must(b, w.Write(r))
	}
	must(b, w.Flush())
	refused, parted := 0, 0
	for i, got := range b.filterEach(filters) {
		kept, err := b.readWhere(file.Bytes(), filters[i])
		var want []int
		for _, r := range kept {
			want = append(want, rows[identity(r)])
		}
		switch {
		case (err != nil) != (got.Error != ""):
			b.Errorf("%q: the page's error is %q, and that of --where %v", filters[i], got.Error, err)
		case err != nil:
			refused++
		case !slices.Equal(got.Rows, want):
			b.Errorf("%q: the page keeps %v, and --where %v", filters[i], got.Rows, want)
		case len(want) > 0 && len(want) < len(records):
			parted++
		}
	}
	if b.Logf("of %d filters, %d are refused and %d keep some rows but not all", len(filters), refused, parted); min(refused, parted) < len(filters)/5 {
		b.Error("the filters test too little")
	}
}

func TestPageFiltersAsWhereDoes(t *testing.T) {
	sweep := planned(t, "channel-cliff", engine.Options{}, "torch=1.13", "in_channels=32,62,63,64", "out_channels=3,32,64", "size=64,16x64x64,370x370x250")
	mixed := across(across(grid(3, 2, nil), "cudnn", "9.1.0", "9.10.2", "none"), "dtype", "fp16", "fp32")
	for i := range mixed {
		mixed[i].Name = []results.Label{"", "down.0, up.1", "up.2", "(loss)"}[i%4]
		switch r := &mixed[i]; i % 5 {
		case 0:
			r.WorkspaceBytes, r.PeakIs, r.Algorithm, r.TensorCores = nil, results.PeakAtLeast, "", nil
		case 1, 2:
			r.Time, r.TFLOPS = timed(float64(i)/3), new(float64(i)*1.5)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	b := startBrowser(t)
	for _, records := range [][]results.Record{mixed, sweep} {
		filters := []string{"oom", "in_chanels=64", "peak", "=1", "peak=>1", "batch==1", "algorithm=eng47", "tensor_cores=no"}
		for range 400 {
			filters = append(filters, randomFilter(random, records))
		}
		b.openRecords(records)
		b.wantTheRowsOfWhere(records, filters)
	}
	for filter, want := range map[string]string{
		"in_channels=64": "1–9 of 9", "dtype=fp16": "1–36 of 36", "in_channels=62..64 out_channels=3,64": "1–18 of 18", "peak>100GiB": "1–7 of 7",
		"in_channels=65": "No row is left with in_channels=65; in_channels is 32, 62, 63, 64",
	} {
		b.filter(filter)
		b.want("#records .count", want)
	}
	b.filter("in_chanels=64")
	b.want("#records .error", `Not filtered. "in_chanels=64": unknown key "in_chanels"`, "in_channels")
}
