package replay

import (
	"fmt"
	"math"
	"strings"

	"github.com/convcliff/convcliff/internal/model/report"
	"github.com/convcliff/convcliff/internal/model/trace"
)

// weighVariation settles the doubts about batches that vary, by how much larger they could be and still fit.
func (r *replayer) weighVariation(run *report.Report) {
	least := math.Inf(1)
	for _, e := range r.trace.OfType(trace.Doubt) {
		if e.Loop == 0 {
			continue
		}
		for _, g := range run.Growth { // Batches that vary can hide it from the sampling, which then does not carry it.
			if !run.RunsOut() && g.BytesPerStep*r.trace.Account.StepsSkipped > run.SpareBytes() {
				run.Unchecked.Add("memory grows from step to step")
			}
		}
		room := math.Inf(1)
		if varying := r.varyingBytes(e.Loop); varying > 0 {
			room = 1 + float64(run.SpareBytes())/float64(varying)
		}
		switch {
		case e.Margin > 0 && room >= float64(e.Margin):
			least = min(least, room)
		case math.IsInf(room, 1) || run.RunsOut():
			run.Unchecked.Add(e.Text)
		default:
			run.Unchecked.Add(fmt.Sprintf("%s (it fits while what varies among them is at most %s)", e.Text, times(room)))
		}
	}
	if !math.IsInf(least, 1) {
		run.Coverage.Summary = strings.TrimPrefix(
			run.Coverage.Summary+"; what varies among the batches could be "+times(least), "; ")
	}
}

// times spells a ratio, rounded down.
func times(ratio float64) string {
	if ratio < 10 {
		return fmt.Sprintf("%g times as large", math.Floor(ratio*100)/100)
	}
	return number(int64(ratio)) + " times as large"
}

// varyingBytes returns the most that is alive at once of the buffers whose size depends on a DataLoader's batch.
// Those are the buffers of the operators whose largest buffer differs from one of its batches to another.
func (r *replayer) varyingBytes(loader int) int64 {
	type source struct {
		site                  int
		operator, phase, name string
	}
	events := r.trace.Events
	batchAt, batch := make([]int, len(events)), 0 // The moment at which the running batch was drawn, or 0.
	for i := range events {
		if e := &events[i]; e.Type == trace.Batch && e.Loop == loader {
			batch = i
		} else if e.Type == trace.Batch {
			batch = 0
		}
		batchAt[i] = batch
	}
	buffersOf := map[source][]*buffer{}
	for i := range r.buffers {
		if b := &r.buffers[i]; batchAt[b.born] != 0 && !events[b.born].IsCarried() {
			s := source{events[b.born].Site, events[b.born].Name, events[b.born].Phase, b.name}
			buffersOf[s] = append(buffersOf[s], b)
		}
	}
	changes := make([]int64, len(events)+1)
	for _, buffers := range buffersOf {
		largest := map[int]int64{}
		for _, b := range buffers {
			largest[batchAt[b.born]] = max(largest[batchAt[b.born]], b.bytes)
		}
		varies := false
		for _, bytes := range largest {
			varies = varies || bytes != largest[batchAt[buffers[0].born]]
		}
		for i := 0; varies && i < len(buffers); i++ {
			changes[buffers[i].born] += buffers[i].bytes
			changes[min(buffers[i].died, len(events)-1)+1] -= buffers[i].bytes
		}
	}
	var alive, most int64
	for _, change := range changes {
		alive += change
		most = max(most, alive)
	}
	return most
}
