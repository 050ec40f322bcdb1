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

func TestNamesAreCutOnDotsAndStayApart(t *testing.T) {
	table := NewTable("layer", "spare")
	table.Shorten, table.Drop = []string{"layer"}, []string{"spare"}
	for _, start := range []string{"encoder.stages.3", "encoder.stages.4", "decoder.stages.3"} {
		table.Add(start+".convs.all_modules.sequence.conv", strings.Repeat("x", 36))
	}
	got := strings.Fields(Build(func(d *Document) { d.Table(table) }).Text(62))
	got = slices.DeleteFunc(got, func(word string) bool { return !strings.Contains(word, ".") })
	if want := []string{"encoder.stages.3…conv", "encoder.stages.4…conv", "decoder…sequence.conv"}; !slices.Equal(got, want) {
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
