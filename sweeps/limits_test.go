package sweeps

import (
	"fmt"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/testkit/inputtest"
)

// repeated joins n texts, each made from its number.
func repeated(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(format, "N", fmt.Sprint(i+1)))
	}
	return text.String()
}

func TestLimitsAreMetBeforeAnythingIsExpanded(t *testing.T) {
	const (
		axes   = "axes:\n  in_channels: 8\n  out_channels: 8\n  kernel: 3\n  size: 9\n"
		header = "in_channels,out_channels,size,kernel\n"
	)
	merges := "cases:\n- &m0 {batch: 1}\n"
	for level := range 8 {
		merges += fmt.Sprintf("- &m%d {<<: [%s]}\n", level+1, strings.Repeat(fmt.Sprintf("*m%d,", level), 20))
	}
	for _, c := range [][3]string{
		{"a.csv", header + repeated(120, "N..900000,8,8,3\n"), "a.csv:113: the sweep has more cases than the limit"},
		{"a.csv", header + repeated(120, "8,8,N..999x1..999,3\n"), "the sweep has more cases than the limit"},
		{"a.yaml", axes + "  groups: 1..900000\n  batch: 1..900000", "more cases than the limit of 100000000"},
		{"a.yaml", axes + "  batch: [1..900000, 2..900000]", "a.yaml:6: batch: it has more values than the limit"},
		{"a.yaml", axes + "  memory: 1GiB..900GiB:1MiB", "a.yaml:6: memory: with it the sweep has more targets"},
		{"a.yaml", axes + "  batch: [" + strings.Repeat("1,", 8_000_000) + "1]", "a.yaml:6: the spec's lists have more"},
		{"a.yaml", axes + "  batch: " + strings.Repeat("1,", 8_000_000) + "1", "the spec's lists have more"},
		{"a.yaml", axes + "  batch:\n" + strings.Repeat("  - 1\n", 2_000_000), "the spec's lists have more"},
		{"a.json", `{"axes":{"batch":[` + strings.Repeat("1,", 8_000_000) + "1]}}", "the spec's lists have more"},
		{"a.yaml", axes + "cases:\n" + repeated(20, "- {batch: N..900000}\n"), "a.yaml:18: with its aliases and ranges"},
		{
			"a.yaml", "cases:\n- {size: &s [" + strings.Repeat("1,", 5000) + "1x1]}\n" + strings.Repeat("- {size: *s}\n", 5000),
			"with its aliases and ranges spelled out, the spec has more values than the limit",
		},
		{"a.yaml", merges, "with its aliases and ranges"},
		{"a.yaml", "cases:\n- &a {<<: *a}", "nested deeper than the limit"},
		{"a.yaml", strings.Repeat("[", 1_000_000), "max depth"},
		{"a.yaml", strings.Repeat(" ", maxYAML+1), "larger than the limit of 16.00 MiB"},
		{"a.csv.gz", strings.Repeat(inputtest.Gzip(repeated(70_000, "8,8,N,3,,,,,,\n")), 120), "limit of 128.00 MiB"},
		{"a.csv", header + strings.Repeat("8", input.MaxLine+1), "a.csv:2: the line is longer"},
		{"a.csv", strings.Repeat("title\n", 51) + header + "8,8,8,3\n", "no header found"},
		{"a.csv.gz", inputtest.Bomb(header, "8,8,8,3\n"), "unpacks to more than the limit"},
		{"a.yaml.gz", inputtest.Bomb(axes, "\n"), "unpacks to more than the limit"},
	} {
		path := inputtest.File(t, c[0], c[1])
		inputtest.Refuses(t, c[2], func() error {
			spec, err := Load(path)
			if err == nil {
				spec.Values("device") // The command asks for some before it checks.
				_, _, err = spec.Check()
			}
			return err
		})
	}
}

func TestShapesAndCommentsAreNoListedValues(t *testing.T) {
	text := strings.Repeat(`{"size":[1,2,3],"kernel":[1,2,3]}, # 1,2,3,4,5`+"\n", maxListed/4)
	if err := checkListed([]byte(text), "f"); err != nil {
		t.Error(err)
	}
}
