package cudnn

import "github.com/convcliff/convcliff/conv"

// DroppedEngines is droppedEngines for a problem.
func (d *Device) DroppedEngines(p conv.Problem) []int64 {
	s := &scope{api: d.own.api}
	defer s.close()
	graph := d.graph(s, &p)
	if !s.ok() {
		return nil
	}
	return d.droppedEngines(graph)
}
