package timeline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/testkit/inputtest"
	"github.com/convcliff/convcliff/internal/units"
	"github.com/convcliff/convcliff/internal/usererr"
)

// sketch spells series as "label name/total: ms=MiB ms=MiB; ...".
func sketch(series []Series) string {
	var lines []string
	for i, label := range Labels(series) {
		s := series[i]
		line := strings.TrimSpace(label + " " + s.Name)
		if s.TotalBytes > 0 {
			line += fmt.Sprint("/", s.TotalBytes/units.MiB)
		}
		line += ":"
		for _, p := range s.Points {
			line += fmt.Sprint(" ", p.TimeMS, "=", float64(p.UsedBytes)/units.MiB)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

const (
	at  = "2026/03/04 10:00:0"
	smi = "timestamp, name, memory.used [MiB]\n"
)

func TestMemoryLogs(t *testing.T) {
	for _, c := range []struct {
		text, want string
		warnings   []string
	}{
		{smi + at + "0.000, NVIDIA A100, 500 MiB\n" + at + "1.000, NVIDIA A100, 14000 MiB\n", "f NVIDIA A100: 0=500 1000=14000", nil},
		{smi + at + "0.000, T4, 500\n" + smi + at + "1.250, T4, 600", "f T4: 0=500 1250=600", nil},
		{
			"timestamp, index, memory.total [MiB], memory.used [MiB], utilization.memory [%]\n" +
				at + "0.000, 2, 900 MiB, 1 MiB, 0 %\n" + at + "0.002, 3, 800 MiB, [N/A], [N/A]\n" +
				at + "1.000, 2, 900 MiB, 2 MiB, 0 %\n" + at + "1.002, 3, 800 MiB, 3 MiB, 0 %\n",
			"f, GPU 2/900: 0=1 1000=2; f, GPU 3/800: 1002=3", []string{"1 of its 4 readings have no figure"},
		},
		{
			"uuid, timestamp, memory.used [MiB]\nGPU-b, " + at + "0.000, 1\nGPU-a, " + at + "0.000, 2\n",
			"f, GPU 0: 0=1; f, GPU 1: 0=2", nil,
		},
		{
			smi + at + "0.000, T4, 1\n" + at + "0.004, T4, 2\n" + at + "1.000, T4, 3\n" + at + "1.004, T4, 4\n",
			"f, GPU 0 T4: 0=1 1000=3; f, GPU 1 T4: 4=2 1004=4", []string{"read as 2 cards"},
		},
		{smi + at + "0.000, T4, 1\n" + at + "0.004, L4, 2\n", "f, GPU 0 T4: 0=1; f, GPU 1 L4: 4=2", nil},
		{smi + at + "0.000, T4, 14000\n" + at + "1.000, T4, 140", "f T4: 0=14000", []string{"f:3: the last line is cut short"}},
		{smi + at + "0.000, T4, 14000\n" + at + "1.000, T4, 900", "f T4: 0=14000 1000=900", nil},
		{smi + at + "0.000, T4, 900 MiB\n" + at + "1.000, T4, 14", "f T4: 0=900", []string{"f:3: the last line is cut short"}},
		{"time_s,mem_gib\n0,1.25\n2,23.125\n3,78.5", "f: 0=1280 2000=23680 3000=80384", nil},
		{"time_s,mem_mib\n0,100\n1,10", "f: 0=100 1000=10", nil},
		{"time_s,mem_mib\n0,1.25E+00\n1,1.25E+02\n", "f: 0=1.25 1000=125", nil},
		{"mem_mib,time_s\n1,0.25\n9,0.5", "f: 0=1 250=9", nil},
		{"time_s,used_mib,total_mib\n0,500,900\n1,600,90", "f/900: 0=500", []string{"f:3: the last line is cut short"}},
		{
			"time,cuda:0-usage\n0.001,500.0\n0.002,1200.5\n0.5,14000.0\n", "f: 0=500 1=1200.5 499=14000",
			[]string{`"cuda:0-usage" names no unit, and is read as MiB`, `"time" names no unit, and is read as seconds`},
		},
		{
			",elapsed_ms,gpu0_gib,gpu1_gib,gpu0_usage\n0,5,1,2,99\n1,7,1.5,,99\n",
			"f, GPU 0: 0=1024 2=1536; f, GPU 1: 0=2048", []string{"1 of its 4"},
		},
		{
			"timestamp,device,used\n1772600000.5,cuda:1,1073741824\n1772600001,cuda:0,0\n",
			"f, GPU 0: 500=0; f, GPU 1: 0=1024", []string{"is read as bytes"},
		},
		{"ts,mem_mib\n1772600000000,1\n1772600000020,2\n", "f: 0=1 20=2", nil},
		{"Time,Memory Used (MB)\n23:59:59.5,1\n00:00:00.0,2\n", "f: 0=1 500=2", []string{"is read as MiB", "5% high"}},
		{"time,used\n2026-03-04T10:00:00+01:00,1 GiB\n2026-03-04T09:00:01Z,512MiB\n", "f: 0=1024 1000=512", nil},
		{"Zeit 1\n\ntime_s;used_mib\n0,5;1,5\n1;2\n", "f: 0=1.5 500=2", nil},
		{"time_ms,gpu_index,used_bytes\n0,0,0\n0,1,1048576\n", "f, GPU 0: 0=0; f, GPU 1: 0=1", nil},
		{"index,name,time_s,used_mib\n0,load,0,1\n1,train,1,2\n", "f: 0=1 1000=2", nil},
		{"time_s,gpu,used_mib\n0,Tesla T4,1\n", "f Tesla T4: 0=1", nil},
		{"time_s,pid,used_mib\n0,7,1\n0,8,2\n", "process 7: 0=1; process 8: 0=2", nil},
		{"time_s,mem_mib,gpu_mem_mib\n0,1,2\n", "f: 0=2", []string{`"mem_mib" is passed over`}},
		{"time_s,used_mib\n0,1\n1,2\ntime_s,used_mib\n0,3\n", "f, part 1: 0=1 1000=2; f, part 2: 0=3", nil},
		{"time_s,used_mib\n1,2\n0,1\n", "f: 0=1 1000=2", []string{"the time goes back"}},
		{"time_s,used_mib\n0,1\n0,2\n", "f: 0=1 0=2", []string{"add a column called gpu"}},
	} {
		for _, text := range []string{c.text, inputtest.Gzip(c.text), strings.ReplaceAll(c.text, "\n", "\r\r\n")} {
			series, warnings, err := Read(strings.NewReader(text), "f")
			if got := sketch(series); got != c.want || err != nil || (warnings == nil) != (c.warnings == nil) {
				t.Errorf("%s\ngave %s, %q, %v", c.text, got, warnings, err)
			}
			for _, want := range c.warnings {
				if !strings.Contains(strings.Join(warnings, "\n"), want) {
					t.Errorf("%s\nwarns %q, not %q", c.text, warnings, want)
				}
			}
		}
	}
}

func TestBadMemoryLogs(t *testing.T) {
	for text, want := range map[string]string{
		"memory.used [MiB]\n1 MiB\n":              "add timestamp to nvidia-smi's --query-gpu",
		"step,used_mib\n1,2\n":                    "no column of time",
		"step,loss\n1,2\n":                        "no column of used memory",
		"time,used\n0,23.5\n":                     `"used" names no unit, and its figures, up to 23.5, do not tell`,
		"time,used\n0,14000000\n":                 "do not tell",
		"time,used_mib\n0,\"1,500\"\n":            "may mark thousands or decimals",
		"time,used_mib\n03/04/2026 10:00,1\n":     "with the year first",
		"time,used_mib\n1.7726E+09,1\n":           "a spreadsheet has rounded",
		"time,used_mib\n0,5 W\n":                  `f:2: "used_mib" cannot be "5 W"`,
		"time,used_mib\n0,5\xa0MiB\n":             "save the file as UTF-8",
		"time,used_mib\n# a note\n#REF!,1\n":      `f:3: "time" cannot be "#REF!"`,
		"time,used_mib\n0,1,500\n":                "3 cells",
		"time,used_gib,total_mib\n0,900,1000\n":   "more than the card holds",
		smi + at + "0.000, T4, [Not Supported]\n": "has no figure in any row",
		at + "0.000, T4, 1 MiB\n":                 "f is a log from nvidia-smi with no header",
		"in_channels,memory,size\n1,2,3\n":        "f is a sweep's spec, not a timeline",
		`{"format":1,"case":{}}`:                  "f is a results file, not a timeline",
	} {
		if _, _, err := Read(strings.NewReader(text), "f"); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAFewReadingsTellNothingOfTheFloor(t *testing.T) {
	series, _, err := Read(strings.NewReader("time_s,used_mib\n0,1\n600,900\n1200,1800\n"), "f")
	if err != nil || series[0].Summary().Floor != TooShort {
		t.Errorf("%v, %v", series, err)
	}
}

func TestTimelinesPastALimit(t *testing.T) {
	const header = "time_s,used_mib\n"
	long := strings.Repeat("1", 2*input.MaxLine)
	for _, c := range [][2]string{
		{header + long, "f:2: the line is longer than the limit of 1.00 MiB"},
		{`{"run":"` + long, "f:1: the line is longer"},
		{header + "0,\"1\n" + strings.Repeat("0,1\n", input.MaxLine), "f:2: the row is longer"},
		{inputtest.Bomb(header, "\n"), "unpacks to more than the limit"},
		{inputtest.Bomb(header, "0,1\n"), "unpacks to more than the limit"},
		{inputtest.Bomb("time_ms,used_bytes\n", "0,1\n"), "unpacks to more than the limit"},
	} {
		inputtest.Refuses(t, c[1], func() error {
			_, _, err := Read(strings.NewReader(c[0]), "f")
			return err
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add(smi + at + "0.000, T4, 500 MiB\n")
	f.Add("time;gpu;cuda:0;total_gb\n1;x;300;1\n")
	f.Add("time_ms,used_bytes\n1,2\n")
	f.Fuzz(func(t *testing.T, text string) {
		series, _, err := Read(strings.NewReader(text), "f")
		if err != nil && !usererr.IsBad(err) {
			t.Errorf("not reported as bad input: %v", err)
		}
		for _, s := range series {
			if summary := s.Summary(); summary.First.TimeMS < 0 || summary.Peak.UsedBytes < 0 {
				t.Errorf("%+v", summary)
			}
		}
	})
}
