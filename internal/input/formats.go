package input

import (
	"bytes"

	"github.com/convcliff/convcliff/internal/timeline/heading"
)

// Advice that several formats share.
const (
	useShow    = "`convcliff show` reads it"
	usePlot    = "`convcliff plot FILE` draws it"
	useSweep   = "`convcliff sweep` runs it"
	useLog     = "`convcliff sweep` plans its convolutions"
	useDevice  = "--device takes it"
	useModel   = "`convcliff model` traces a model from its Python code"
	useResults = "give the results file that it was made from"
	useRecords = `save it with to_json(orient="records", lines=True)`
	useQuery   = "`convcliff plot` draws a log from " +
		"`nvidia-smi --query-gpu=timestamp,index,name,memory.used,memory.total --format=csv -l 1`"
	orItsLog  = ", and `convcliff sweep` reads the cuDNN log of a run"
	unpackIt  = "unpack it first, since only gzip is read as it is"
	saveAsCSV = "save the sheet as CSV"
)

// binaryFormats are files that are not text. Each looks only at the raw bytes. The first that matches holds.
var binaryFormats = []format{
	{"a PyTorch checkpoint", useModel, zipWith("/data.pkl")},
	{"a workbook", saveAsCSV, zipWith("xl/")},
	{"a workbook", saveAsCSV, zipWith("opendocument.spreadsheet")},
	{"a zip archive", unpackIt, zipWith("")},
	{"an old Office file", saveAsCSV, magic("\xd0\xcf\x11\xe0")},
	{"a tar archive", unpackIt, magicAt(257, "ustar\x00", "ustar  \x00")},
	{"a compressed file", unpackIt, magic("\x28\xb5\x2f\xfd", "\xfd7zXZ", "7z\xbc\xaf", "\x04\x22\x4d\x18", gzipMagic)},
	{"a compressed file", unpackIt, magicAt(4, "1AY&SY")}, // bzip2
	{"an image", "", magic("\x89PNG", "\xff\xd8\xff", "GIF87a", "GIF89a", "II*\x00", "MM\x00*")},
	{"an image", "", magicAt(8, "WEBPVP8")},
	{"a PDF document", "", magic("%PDF-")},
	{
		"a memory snapshot from PyTorch",
		"it has sizes but no shapes; " + useModel + ", and `convcliff sweep` reads a trace from " +
			"torch.profiler.profile(record_shapes=True)",
		pickleWith("segments"),
	},
	{"a Python pickle, such as a checkpoint", useModel, pickleWith("")},
	{"a safetensors checkpoint", useModel, magicAt(4, "\x00\x00\x00\x00{\"")},
	{"an ONNX model", useModel + orItsLog, isONNX},
	{"a NumPy array", "", magic("\x93NUMPY")},
	{"an HDF5 file", "", magic("\x89HDF")},
	{"a Parquet file", "", magic("PAR1\x15")},
	{"a program or a library", "", magic("\x7fELF")},
}

// textFormats are the other files that are recognised. The first that matches holds,
// so one that is told by its keys or columns stands above one that is told by a phrase.
var textFormats = []format{
	{Results, useShow, withKeys("format", "case")},
	{Results, useShow, withText(`\A\s*\{\s*"format"\s*:\s*\{`)}, // pandas' to_json(), a column at a time
	{Results, useShow, withKeys("convcliff", "platform")},       // from `convcliff selftest`
	{Timeline, usePlot, withKeys("used_bytes")},
	{Profile, useDevice, withKeys("format", "cudnn")},
	{Profile, useDevice, withKeys("devicever")},
	{"a comparison from `convcliff compare`", useResults, withKeys("sides", "matched")},
	{"a list of cliffs from `convcliff show`", useResults, withKeys("axis", "from", "to")},
	{ModelReport, "`compare` takes two, and --export-cases writes a spec to sweep", withKeys("subject", "run")},
	{"an answer from `convcliff fit`", "`jq .record` takes its record out", withKeys("value", "first_failure")},
	{"an answer from `convcliff explain`", "`jq .record` takes its record out", withKeys("record")},
	{"a table of flattened records", "give the records as they were before json_normalize", withKeys("case.batch")},
	{`a pandas table in the orient "split"`, useRecords, withKeys("columns", "data")},
	{`a pandas table in the orient "table"`, useRecords, withKeys("schema", "data")},
	{`a pandas table in the orient "index"`, useRecords, withText(`\A\s*\{\s*"\d+"\s*:\s*\{`)},
	{`a pandas table in the orient "values"`, useRecords, withText(`\A\s*\[\s*\[\s*1\s*,\s*\{`)},
	{Notebook, "`jupyter nbconvert --to script` makes a script of it, which `convcliff model` traces", withKeys("cells")},
	{"a plans file of nnU-Net", "its layers are made by code; " + useModel + orItsLog, withKeys("plans_name")},
	{Trace, useLog, withKeys("traceevents")},
	{Trace, useLog, withKeys("schemaversion", "deviceproperties")},
	{Trace, useLog, withKeys("name", "ph", "ts")}, // a bare list of events
	{FrontendGraph, useLog, withKeys("context", "nodes")},
	{Spec, useSweep, withKeys("axes")},
	{Spec, useSweep, withKeys("cases")},
	{Spec, useSweep, withKeys("in_channels", "out_channels")},

	{"an SVG image", "", withText(`(?s)\A\s*(<\?xml.*)?<svg`)},
	{"an HTML page", "if it is a report, " + useResults, withText(`(?i)\A\s*<(!doctype html|html)`)},

	{"a CSV that `convcliff show` wrote", useResults, withColumns("in_channels", "evidence", "status")},
	{"a CSV that `convcliff show` wrote", useResults, withColumns("axis", "from", "to", "kinds")},
	{"a CSV that `convcliff compare` wrote", useResults, withColumns("verdict", "old_target", "new_target")},
	{"a CSV of records from pandas", useRecords, withColumns("format", "case", "target")},
	{Timeline, usePlot, withColumns("time_ms", "used_bytes")},
	{Spec, useSweep, withColumns("in_channels")},
	{Spec, useSweep, withColumns("out_channels")},
	{Timeline, usePlot, withHeader(heading.IsMemoryLog)},
	{Spec, useSweep, withText(`(?im)^(axes|cases)\s*:`)},

	{"a table that convcliff printed", useResults, withText(`(?im)^[^"\n]*\bstatus[ |]+evidence\b`)},
	{
		"a summary from torchinfo or torchsummary",
		"it has no strides, padding or groups; `convcliff explain` reads what print(model) gives, and " + useModel,
		withText(`(?m)^\s*Layer \(type[^\n]*(Shape|Param #)`),
	},
	{"the screen of nvidia-smi", useQuery, withText(`(?m)^\| NVIDIA-SMI |^=+NVSMI LOG=+`)},
	{"a log from nvidia-smi dmon", useQuery, withText(`(?m)^#.*\bgpu +(pwr|fb|sm|pid) `)},
	{
		"a log from nvidia-smi with no header",
		"put the fields of its query on the first line, as in: timestamp, index, memory.used [MiB]",
		withText(`\A\s*(\d+, )?\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d+, `),
	},
	{CuDNNLog, useLog, withText(`I! CuDNN \(v\d`)},
	{FrontendGraph, useLog, withText(`(?m)^\[cudnn_frontend\] `)},
	{XLAText, useLog, withText(`(?m)^HloModule |custom_call_target=\W+__cudnn\$conv`)},
	{Log, "`convcliff explain --oom` reads it", withText(`CUDA out of memory|CUDNN_STATUS_|ConvolutionParams`)},
	{Code, "`convcliff model` traces it", withText(`(?m)^(import \w|from [\w.]+ import )`)},
	{"binary or in an unknown encoding", "if it is text, save it as UTF-8", hasZeroBytes},
	{Table, "`convcliff sweep` reads a CSV of cases, and `convcliff plot` one of memory over time", isTable},
}

// isONNX looks for the protocol buffer's first field, a small version number, and the tag of a later one.
func isONNX(h *head) bool {
	const versionTag, laterTags = 0x08, "\x12\x1a\x22\x28\x32\x3a"
	return len(h.raw) > 2 && h.raw[0] == versionTag && h.raw[1] < 0x20 && bytes.ContainsAny(h.raw[2:3], laterTags)
}

// hasZeroBytes passes over zeros at the end, which a crash can leave in any file.
func hasZeroBytes(h *head) bool {
	return bytes.IndexByte(bytes.TrimRight(h.text, "\x00\n"), 0) >= 0
}

// isTable reports whether the first two lines have as many of one separator.
func isTable(h *head) bool {
	lines := bytes.SplitN(bytes.TrimSpace(h.text), []byte("\n"), 3)
	if len(lines) < 2 || bytes.ContainsAny(lines[0], "{}") {
		return false
	}
	for _, separator := range separators {
		count := bytes.Count(lines[0], []byte{byte(separator)})
		if count > 0 && count == bytes.Count(lines[1], []byte{byte(separator)}) {
			return true
		}
	}
	return false
}
