package doc

import (
	"slices"
	"strings"
	"testing"
)

func TestShortTakesTheFirstFormsThatFit(t *testing.T) {
	lines := func(items ...string) *Document { return Build(func(d *Document) { d.List(items...) }) }
	var d Document
	d.Line("verdict")
	d.Part(lines("a", "b", "c"), lines("a", "b"), lines("a"), nil)
	d.Part(nil, lines("more"))
	if got := d.Text(0); got != "verdict\na\nb\nc\n" {
		t.Errorf("whole: %q", got)
	}
	for most, want := range map[int]string{4: "verdict a b c", 3: "verdict a more", 1: "verdict more"} {
		if got := strings.Join(strings.Fields(d.Short(most).Text(0)), " "); got != want {
			t.Errorf("in %d lines: %q, want %q", most, got, want)
		}
	}
}

func TestNamesKeepTheirNumbersAndStayApart(t *testing.T) {
	table := NewTable("layer", ">figure")
	table.Shorten = []string{"layer"}
	for _, name := range []string{
		"encoder.stages.3.convs.all_modules.conv", "decoder.stages.3.convs.all_modules.conv",
		"unet.down_blocks.0.resnets.1.block.conv", "unet.up_blocks.0.resnets.1.block.conv",
		"model.stage1.block10.unit11.branch12.layer13.conv",
	} {
		table.Add(name, strings.Repeat("x", 22))
	}
	got := strings.Fields(strings.ReplaceAll(Build(func(d *Document) { d.Table(table) }).Text(60), table.Rows[0][1], ""))
	want := []string{"layer", "figure", "encoder…3.convs.all_modules.conv", "decoder…3.convs.all_modules.conv",
		"unet.down_blocks.0…1.block.conv", "unet.up_blocks.0…1.block.conv",
		"model.stage1.block10.unit11.", "branch12.layer13.conv"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestATableThatIsTooWideGivesWayToItsNarrowForm(t *testing.T) {
	table := NewTable(strings.Repeat("w", 70))
	table.Narrow = NewTable("narrow")
	d := Build(func(d *Document) { d.Table(table) })
	if d.Text(60) != "narrow\n" || d.Text(70) != d.Text(0) || d.Text(0) == "narrow\n" {
		t.Errorf("got %q, %q and %q", d.Text(60), d.Text(70), d.Text(0))
	}
}
