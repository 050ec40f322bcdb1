package view

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/results"
)

// number spells a size, or nothing for one that is unknown.
func number(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

// figureColumns are the columns that Record.Get does not spell.
var figureColumns = []struct {
	name  string
	value func(*results.Record) string
}{
	{"workspace_bytes", func(r *results.Record) string { return number(r.WorkspaceBytes) }},
	{"peak_bytes", func(r *results.Record) string { return number(r.PeakBytes) }},
	{"peak_is", func(r *results.Record) string { return string(r.PeakIs) }},
	{"reserved_bytes", func(r *results.Record) string { return number(r.ReservedBytes) }},
	{"capacity_bytes", func(r *results.Record) string { return number(&r.Target.CapacityBytes) }},
	{"device_peak_bytes", func(r *results.Record) string { return number(r.DevicePeakBytes) }},
	{"median_ms", func(r *results.Record) string {
		if r.Time == nil {
			return ""
		}
		return strconv.FormatFloat(r.Time.MedianMS, 'f', -1, 64)
	}},
	{"cudnn_loaded", func(r *results.Record) string { return string(r.Env.CuDNNLoaded) }},
	{"reason", func(r *results.Record) string { return r.Reason }},
	{"warnings", func(r *results.Record) string { return strings.Join(r.Warnings, " | ") }},
}

// RecordsCSV writes a row for each record, with sizes in bytes. What is unknown is empty.
func RecordsCSV(w io.Writer, records []results.Record) error {
	keys := append(conv.Keys(), "device", "torch", "cudnn", "runner", "api", "workspace_limit",
		"evidence", "status", "backend", "rule", "algorithm", "tensor_cores")
	names := slices.Clone(keys)
	for _, column := range figureColumns {
		names = append(names, column.name)
	}
	t := newTable(names...)
	for i := range records {
		cells := make([]string, 0, len(names))
		for _, key := range keys {
			cells = append(cells, records[i].Get(key))
		}
		for _, column := range figureColumns {
			cells = append(cells, column.value(&records[i]))
		}
		t.Add(cells...)
	}
	return t.CSV(w)
}
