package sweeps

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/testkit/inputtest"
	"github.com/convcliff/convcliff/internal/usererr"
)

func TestValues(t *testing.T) {
	for setting, want := range map[string]string{
		"batch=32, 40,48":          "32 40 48",
		"batch=3..6":               "3 4 5 6",
		"batch=32..45:4,36,2":      "32 36 40 44 2",
		"batch=12..70:pow2":        "16 32 64",
		"size=350..352x370x250":    "350x370x250 351x370x250 352x370x250",
		"size=(8..9, 4..8:pow2)":   "8x4 8x8 9x4 9x8",
		"size=(3,4),5×6":           "3x4 5x6",
		"padding=same,valid,0":     "same 0",
		"dtype=half,torch.float16": "fp16",
		"torch=2.9,2.9.1,2.10":     "2.9.1 2.10.0",
		"torch=2.8..2.9":           "2.8.0 2.9.0 2.9.1",
		"memory=1GiB..2GiB:512MiB": "1073741824 1610612736 2147483648",
		"size=(9,),[9],9,(3..4,)":  "(9,) 9 (3,) (4,)",
		"batch=0..8:pow2,1..2":     "1 2 4 8",
		"cudnn=9.10..9.12":         "9.10.0 9.10.1 9.10.2 9.11.0 9.11.1 9.12.0",
		"allocator=max_split_size_mb:128, expandable_segments:True": "max_split_size_mb:128,expandable_segments:True",
		"cudnn=../env": "../env",
		"batch=9223372036854775806..9223372036854775807": "9223372036854775806 9223372036854775807",
	} {
		var s Spec
		key, text, _ := strings.Cut(setting, "=")
		if err := s.Set(key, text); err != nil || strings.Join(s.Values(key), " ") != want {
			t.Errorf("%s: %v, %v", setting, s.Values(key), err)
		}
	}
}

func TestBadValues(t *testing.T) {
	for setting, want := range map[string]string{
		"in_channels=72..32":           "--in-channels: the range \"72..32\" is reversed; write 32..72",
		"batch=1..9:0":                 "the step must be",
		"batch=5..7:pow2":              "no power of two",
		"batch=1..":                    "a value is empty",
		"batch=1,,2":                   "empty",
		"batch=1,024":                  "thousands separator",
		"batch=0..9223372036854775807": "limit of 1000000",
		"size=1..999x1..999x1..999":    "limit of 1000000",
		"memory=1GiB..2GiB":            "needs a step",
		"dims=1..4":                    "must be 1, 2 or 3",
		"dtype=1..2":                   "unknown value",
		"memory=24":                    "give a unit",
		"torch=2.10..2.8":              "reversed",
		"layout=channel_last":          `did you mean "channels_last"`,
		"strde=1":                      `did you mean "stride"`,
	} {
		key, text, _ := strings.Cut(setting, "=")
		if err := new(Spec).Set(key, text); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

// expanded lists the cases of a file's text.
func expanded(t *testing.T, name, text string) ([]string, error) {
	t.Helper()
	spec, err := Load(inputtest.File(t, name, text))
	if err != nil {
		return nil, err
	}
	return casesOf(spec)
}

func casesOf(spec *Spec) (cases []string, err error) {
	if _, _, err := spec.Check(); err != nil {
		return nil, err
	}
	for b := range spec.blocks {
		job := b.jobs()
		for i := range b.count {
			cases = append(cases, strings.TrimSpace(fmt.Sprint(job(i).Case, " ", job(i).Spec.Torch)))
		}
	}
	return cases, nil
}

func TestFlagsBeatCasesWhichBeatAxes(t *testing.T) {
	spec, err := parseYAML([]byte(`
axes: {torch: [1.13, 2.10], dtype: fp16, kernel: 3, out_channels: 4, batch: 9}
cases:
  - &first {in_channels: 1..2, size: [8, 9], dtype: bf16, batch: 8}
  - {<<: *first, in_channels: 3, torch: none, size: 0x1, kernel: [[1, 3]], name: odd}
`), "spec")
	if err == nil {
		err = spec.Set("batch", "2")
	}
	if err != nil {
		t.Fatal(err)
	}
	got, err := casesOf(spec)
	want := []string{
		"bf16 Conv2d(1, 4, 3) on 2x1x8x9, fwd 1.13.1", "bf16 Conv2d(2, 4, 3) on 2x2x8x9, fwd 1.13.1",
		"bf16 Conv2d(1, 4, 3) on 2x1x8x9, fwd 2.10.0", "bf16 Conv2d(2, 4, 3) on 2x2x8x9, fwd 2.10.0",
		"bf16 Conv2d(3, 4, (1, 3)) on 2x3x0x1, fwd none",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	const clean = "in_channels,out_channels,size,kernel,bias\n3,8,32x40,3,\n8,8,16x20,1x3,false\n"
	want := []string{"fp32 Conv2d(3, 8, 3) on 1x3x32x40, fwd", "fp32 Conv2d(8, 8, (1, 3), bias=False) on 1x8x16x20, fwd"}
	for name, text := range map[string]string{
		"clean.csv":      clean,
		"windows.csv":    "\xef\xbb\xbf" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"semicolons.csv": "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"tabs.txt":       strings.ReplaceAll(clean, ",", "\t"),
		"capitals.CSV":   strings.ReplaceAll(strings.ToUpper(clean), "_", " "),
		"spaces.csv":     strings.ReplaceAll(strings.ReplaceAll(clean, ",", " , "), "x", " x "),
		"title.csv":      "Our layers, by size,,,\n\n" + strings.ReplaceAll(clean, "\n", "\n,,,,\n\n"),
		"numbered.csv":   "#,Remarks,in_channels,out_channels,size,kernel,bias\n#1,,3,8,32x40,3,\n# later,,9,9,9,9,\n#2,ok,8,8,16x20,1x3,false\n",
		"fenced.csv":     "```csv\n# size, kernel\n" + clean + "#9,9,9,9\n```\n",
		"times.csv":      strings.ReplaceAll(clean, "x", "×"),
		"latin1.csv":     "Gr\xf6\xdfe\nnote," + strings.Replace(clean, "\n", "\ncaf\xe9,", 2),
		"latin1.yaml":    "# caf\xe9\nname: caf\xe9\ncases:\n- {in_channels: 3, out_channels: 8, size: 32x40, kernel: 3}\n- {in_channels: 8, out_channels: 8, size: 16x20, kernel: 1x3, bias: no}",
		"packed.csv.gz":  inputtest.Gzip(clean),
		"pandas.csv":     ",name,in_channels,out_channels,size,kernel_size,bias\n0,a,3.0,8,\"(32, 40)\",3,\n1,b,8,8,\"[16, 20]\",\"(1, 3)\",False\n",
		"list.json":      "[\n\t{\"in_channels\": 3, \"out_channels\": 8, \"size\": [32, 40], \"kernel\": 3},\n\t{\"In Channels\": 8, \"out_channels\": 8, \"size\": \"16×20\", \"kernel\": [1, 3], \"bias\": false}]",
		"escapes.json": `{"description": "\ud83d\udd2c \/ \udd2c", "axes": null, "cases"` + "\n" + `: [{"name": "#1", "in_channels": 3, "out_channels": 8, "size": "32\u00d740", "kernel": 3},` +
			`{"in_channels":8,"out_channels":8,"size":[16,20],"kernel":[1,3],"bias":false}]}`,
		"spec": "\xef\xbb\xbf# ours\r\nAxes:\r\n  out-channels: 8\r\nCases:\r\n- {in_channels: 3, size: 32X40, kernel: 3}\r\n\r\n- {in_channels: 8, size: 16x20, kernel: 1x3, bias: No}\r\n",
	} {
		if got, err := expanded(t, name, text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestAFaultInJSONIsNamedAtItsOwnLine(t *testing.T) {
	const start = `{"description": "\ud83d\udd2c",` + "\n\n"
	for text, want := range map[string]string{
		start + `"axes": {"kernel": 3,}}`:  "a.json:3: not valid JSON",
		start + `"axes": {"kernel": "x"}}`: "a.json:3: kernel",
		start + `"axes": {`:                "not valid JSON",
		start + `"axes": {}} {}`:           "a.json:3: not valid JSON: a spec is one value",
	} {
		if _, err := expanded(t, "a.json", text); !usererr.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAOneTupleIsOneDimension(t *testing.T) {
	const header, axes = "in_channels,out_channels,size,kernel,padding\n", "axes: {in_channels: 80, out_channels: 512, padding: 1}\n"
	const line, cube = "fp32 Conv1d(80, 512, 3, padding=1) on 1x80x3000, fwd", "fp32 Conv3d(80, 512, 3, padding=1) on 1x80x9x9x9, fwd"
	for _, c := range [][3]string{
		{"a.csv", header + `80,512,"(3000,)","(3,)","(1,)"`, line},
		{"a.csv", header + `80,512,3000,"(3,)",1`, line},
		{"a.csv", header + `80,5.12E+02,[3000],3,1`, line},
		{"a.csv", header + `80,512,"(3000,),9",3,1`, line + "; " + cube},
		{"a.csv", header + `80,512,9x9x9,3,"(1,)"`, cube},
		{"a.csv", header + `80,512,(9),3,1`, cube},
		{"a.yaml", axes + "cases: [{size: [3000], kernel: [3]}]", line},
		{"a.yaml", axes + "cases: [{size: [[3000], 9], kernel: 3}]", line + "; " + cube},
		{"a.yaml", "axes: {in_channels: 80, out_channels: 512, padding: [1], kernel: [3], size: [9]}", cube},
	} {
		if got, err := expanded(t, c[0], c[1]); err != nil || strings.Join(got, "; ") != c[2] {
			t.Errorf("%s: %q, %v", c[1], got, err)
		}
	}
}

func TestOverlappingRangesCountOnce(t *testing.T) {
	spec, err := parseYAML([]byte("axes: {in_channels: [1..6, 4..9], out_channels: 1, size: 1, kernel: 1}"), "f")
	if err != nil {
		t.Fatal(err)
	}
	if total, _, err := spec.Check(); total != 9 || err != nil {
		t.Errorf("%d cases, %v", total, err)
	}
}

func TestBadFilesAreNamedWithTheirLine(t *testing.T) {
	const axes, header = "axes:\n  in_channels: 8\n  out_channels: 8\n  kernel: 3\n", "in_channels,out_channels,size,kernel\n"
	for _, c := range [][3]string{
		{"a.yaml", axes + "  sise: 9", `a.yaml:5: unknown key "sise"; did you mean "size"`},
		{"a.yaml", axes + "  size: 9\n  dtype: flaot16", `a.yaml:6: dtype: unknown value "flaot16"`},
		{"a.yaml", axes + "  size: 9\n  groups: 3", "a.yaml:6: groups: 3 groups do not divide"},
		{"a.yaml", axes + "  size: 2", "a.yaml:4: kernel: 3x3x3 spans 3"},
		{"a.yaml", axes + "  size: [128, 160, 112]", "a.yaml:5: size: 128,160,112 could be one shape or 3 values; write 128x160x112"},
		{"a.yaml", axes + "  size: 9\n  kernel: 5", "a.yaml:6: kernel is given twice"},
		{"a.yaml", axes + "  size: [[[9]]]", "a.yaml:5: size is nested too deeply"},
		{"a.yaml", axes + "  size:", "a.yaml:5: size: a value is empty"},
		{"a.yaml", axes, "a.yaml:1: the case has no size"},
		{"a.yaml", axes + "size: 9", "a.yaml:5: size belongs under axes"},
		{"a.yaml", axes + "---\naxes: {}", "a.yaml:5: a spec is one YAML document"},
		{"a.yaml", "cases:\n- {in_channels: 8,16}", `a.yaml:2: "16" has no key`},
		{"a.yaml", "axes: [", "a.yaml:1: did not find"},
		{"a.yaml", "axes:\n\tsize: 9", "a.yaml:2: found character that cannot start any token; YAML is indented with spaces"},
		{"a.yaml", "format: 2", `format "2"`},
		{"a.yaml", "# nothing", "is empty"},
		{"a.csv", "title\nin_channels,out_chanels,size,kernel\n", `a.csv:2: column 2: unknown key "out_chanels"; did you mean "out_channels"`},
		{"a.csv", "title\n" + header + "\n8,8,9,3\n8,8,9,x\n", "a.csv:5: kernel:"},
		{"a.csv", header + "8,8,9,9,9,3\n", "a.csv:2: \"9\" is in column 5, which has no heading"},
		{"a.csv", header + "\"1,500\",8,9,3\n", "a.csv:2: in_channels: \"1,500\" could be one number or a list"},
		{"a.csv", header + "8,8,\"9,3\n8,8,9,3\n", "never closed"},
		{"a.csv", header + "8,8,9\n", "a.csv:2: the case has no kernel"},
		{"a.csv", "torch," + header + "2.1,8,8,9,3\n", "write 2.1.2 or 2.10.0"},
		{"a.csv", header, "no cases"},
		{"a.csv", header + "#REF!,8,9,3\n", `a.csv:2: in_channels: "#REF!" is not`},
		{"a.csv", header + "8,8,1.68E+07,3\n", "a.csv:2: size: 1.68E+07 may have been rounded"},
		{"a.csv", header + "8,8,9\xd79,3\n", "a.csv:2: size: \"9\ufffd9\" has bytes that are not UTF-8; save the file as UTF-8"},
		{"a.csv", strings.Join(strings.Split(header, ""), "\x00"), "save it as UTF-8"},
		{"a.csv", "dims," + header + "2,8,8,\"(9,)\",3\n", "a.csv:2: size: (9,) has 1 dimension, but dims is 2"},
		{"a.csv", header + "8,8,\"(9,)\",3x3\n", "a.csv:2: kernel: 3x3 has 2 dimensions, but the convolution has 1"},
		{"a.csv", "8,8,9,3\n", "no header"},
	} {
		if _, err := expanded(t, c[0], c[1]); !usererr.IsBad(err) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("want %s; got %.300v", c[2], err)
		}
	}
}

func TestEveryPresetIsSound(t *testing.T) {
	for _, name := range Presets() {
		spec, err := Preset(name)
		if err != nil {
			t.Fatal(err)
		}
		if total, warnings, err := spec.Check(); err != nil || total < 2 || warnings != nil || spec.Name != name || spec.Description == "" {
			t.Errorf("%s: %d cases, named %q: %v %v", name, total, spec.Name, warnings, err)
		}
	}
}

func FuzzSpecs(f *testing.F) {
	f.Add("axes: {in_channels: 1..3, out_channels: 2, kernel: 1}\ncases: [{size: [4, 5]}]")
	f.Add("in_channels;out_channels;size;kernel\n1;2;4..8:pow2x5;1\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func([]byte, string) (*Spec, error){parseYAML, parseCSV} {
			spec, err := parse([]byte(text), "fuzz")
			if err == nil {
				for b, bad := range spec.outlines {
					if err = bad; err == nil {
						b.spellOut()
					}
				}
			}
			if err != nil && !usererr.IsBad(err) {
				t.Errorf("not reported as bad input: %v", err)
			}
		}
	})
}
