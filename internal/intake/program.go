package intake

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/each"
	"github.com/convcliff/convcliff/internal/errlog"
	"github.com/convcliff/convcliff/internal/input"
	"github.com/convcliff/convcliff/internal/logs"
	"github.com/convcliff/convcliff/internal/paste"
	"github.com/convcliff/convcliff/internal/usererr"
	"github.com/convcliff/convcliff/internal/warning"
	"github.com/convcliff/convcliff/results"
)

// readProgram reads a program's log. A file is streamed.
func (d *draft) readProgram() (*logs.Log, error) {
	if !isFile(d.Source) {
		text, err := d.text(d.Source)
		if err != nil {
			return nil, err
		}
		return logs.Read(strings.NewReader(text), nameOfSource(d.Source))
	}
	return readProgramFile(d.Source)
}

func readProgramFile(name string) (*logs.Log, error) {
	file, err := input.Open(input.ExpandHome(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return logs.Read(file, name)
}

// failedProgram reads an error's log as a program's, and returns it if it describes a convolution that failed.
// The excerpt is of the value, which is read again if it is a file.
func failedProgram(value, excerpt string) *logs.Log {
	if !strings.Contains(excerpt, "__cudnn$conv") && !strings.Contains(excerpt, "! CuDNN (v") {
		return nil
	}
	read := func(string) (*logs.Log, error) { return logs.Read(strings.NewReader(excerpt), nameOfSource(value)) }
	if isFile(value) {
		read = readProgramFile
	}
	if log, err := read(value); err == nil && log.HasFailure() {
		return log
	}
	return nil
}

// chooseLogged takes the case from a program's log. --input and --where choose it, and other flags change it.
func (d *draft) chooseLogged(log *logs.Log) error {
	d.Program, d.noCase, d.Notes = log, nil, warning.Of(log.Notes()...)
	stated := statedInProgram(log)
	if d.Log != nil && len(d.Log.OOMs) > 0 {
		stated.Torch = "" // The request is one of PyTorch's buffers, whoever wrote the log.
	}
	d.Stated = d.Stated.or(stated)
	chosen, err := d.besideText().WithInput(conv.Default())
	if err != nil {
		return err
	}
	var shape conv.Shape
	if len(chosen.Size) > 0 {
		shape = chosen.InputShape()
	}
	layers, err := loggedLayers(log, shape, d.Where)
	if err != nil {
		return err
	}
	hasRequest := d.Log != nil && len(d.Log.OOMs) > 0
	if !hasRequest {
		layers = d.mostTelling(layers)
	}
	tellsMore := hasRequest || d.Log != nil && d.Log.Has(errlog.Installation, errlog.IllegalAccess)
	if len(layers) == 1 && layers[0].hasFailed && !tellsMore {
		d.Log = nil // The program's log tells the same failure, and of which convolution.
	}
	if len(layers) == 1 {
		d.Case, err = d.withKeys(layers[0].Case)
		return err
	}
	d.noCase = severalLogged(layers)
	if !hasRequest {
		return nil
	}
	d.candidates, err = each.Try(layers, func(l loggedLayer) (paste.Layer, error) {
		c, err := d.withKeys(l.Case)
		return paste.Layer{Case: c}, err
	})
	return err
}

// A loggedLayer is the passes of one layer in a program's log. Its case is a training step if there are several.
type loggedLayer struct {
	conv.Case
	// Count is that of its most frequent pass.
	Count int64
	// hasFailed is true if a pass did, and milliseconds is what a trace measured of one call of each.
	hasFailed    bool
	milliseconds float64
}

// mostTelling returns the first layer that failed, or else the one that a trace shows to be slowest, or else all.
func (d *draft) mostTelling(layers []loggedLayer) []loggedLayer {
	const others = "; 'convcliff sweep' lists them all, and --where or --input chooses another"
	slowest := slices.MaxFunc(layers, func(a, b loggedLayer) int { return cmp.Compare(a.milliseconds, b.milliseconds) })
	switch failed := slices.IndexFunc(layers, func(l loggedLayer) bool { return l.hasFailed }); {
	case len(layers) == 1:
	case failed >= 0:
		d.warn("of the log's %d layers, the first that failed is explained"+others, len(layers))
		return layers[failed : failed+1]
	case slowest.milliseconds > 0:
		d.warn("of the trace's %d layers, the slowest is explained"+others, len(layers))
		return []loggedLayer{slowest}
	}
	return layers
}

// loggedLayers returns the layers of a log that take an input, if one is given, and meet the conditions of --where.
// It returns at least one, or an error.
func loggedLayers(log *logs.Log, shape conv.Shape, where []string) ([]loggedLayer, error) {
	records := each.Map(log.Convolutions, func(c logs.Convolution) results.Record { return results.Record{Case: c.Case} })
	records, err := results.Where(records, where...)
	if err != nil {
		return nil, err
	}
	isKept := map[string]bool{}
	for _, r := range records {
		isKept[r.Case.String()] = shape == nil || slices.Equal(shape, r.Case.InputShape())
	}
	var layers []loggedLayer
	places := map[string]int{}
	for _, c := range log.Convolutions {
		place, isSeen := places[logs.WithoutPass(c.Case)]
		switch {
		case !isKept[c.Case.String()]:
			continue
		case isSeen:
			layers[place].Pass, layers[place].Count = conv.Train, max(layers[place].Count, c.Count)
		default:
			place = len(layers)
			places[logs.WithoutPass(c.Case)] = place
			layers = append(layers, loggedLayer{Case: c.Case, Count: c.Count})
		}
		layers[place].hasFailed = layers[place].hasFailed || c.Failure != ""
		if c.Traced != nil && (!c.Traced.BothGradients || c.Case.Pass == conv.DataGrad) {
			layers[place].milliseconds += c.Traced.MedianMS
		}
	}
	if len(layers) == 0 {
		return nil, usererr.Errorf("no convolution of the log suits --input and --where; without them all are listed")
	}
	return layers, nil
}

// severalLogged is the error for a log of which one layer has yet to be chosen. It lists the largest.
func severalLogged(layers []loggedLayer) error {
	const mostListed = 12
	largest := slices.SortedStableFunc(slices.Values(layers),
		func(a, b loggedLayer) int { return cmp.Compare(b.TensorBytes(), a.TensorBytes()) })
	list := ""
	for _, l := range largest[:min(len(largest), mostListed)] {
		list += fmt.Sprintf("\n  %d × %v", l.Count, l.Case)
	}
	if len(largest) > mostListed {
		list += fmt.Sprintf("\n  and %d smaller", len(largest)-mostListed)
	}
	return usererr.Errorf("the log has %d different layers; 'convcliff sweep' plans them all, "+
		"or choose one, as with %s:%s",
		len(layers), conditionsFor(largest[0], largest), list)
}

// conditionsFor returns the --where flags that tell one layer from the others.
func conditionsFor(chosen loggedLayer, all []loggedLayer) string {
	var flags []string
	for _, key := range conv.Keys() {
		value := chosen.Get(key)
		alike := slices.DeleteFunc(slices.Clone(all), func(l loggedLayer) bool { return l.Get(key) != value })
		if len(alike) < len(all) && key != "pass" {
			flags, all = append(flags, "--where "+key+"="+value), alike
		}
	}
	return strings.Join(flags, " ")
}
