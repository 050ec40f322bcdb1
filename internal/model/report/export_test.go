package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/conv"
)

func TestAnExportedCaseHasTheNamesOfAllItsLayers(t *testing.T) {
	r := Report{Subject: "net.py:Net"}
	var names []string
	for i := range 8 {
		names = append(names, fmt.Sprintf("blocks.%d.conv", i))
		l := Layer{Module: names[i], Convolution: new(Convolution)}
		l.Case = conv.New(8, 8, conv.Shape{16, 16}, conv.Shape{3})
		r.Layers = append(r.Layers, &l, &l)
	}
	spec, err := r.Spec(nil)
	if want := `{name: "` + strings.Join(names, ", ") + `", `; err != nil || !strings.Contains(string(spec), want) {
		t.Errorf("want %s in:\n%s%v", want, spec, err)
	}
}
