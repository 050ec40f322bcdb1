package input

import (
	"slices"
	"strings"
	"testing"

	"github.com/convcliff/convcliff/internal/usererr"
)

func TestEveryFormatIsNamed(t *testing.T) {
	samples := map[string]string{
		"PK\x03\x04....best/data.pkl":                      "a PyTorch checkpoint",
		"PK\x03\x04....xl/workbook.xml":                    "a workbook",
		"PK\x03\x04....vnd.oasis.opendocument.spreadsheet": "a workbook",
		"PK\x03\x04....a.txt":                              "a zip archive",
		"\xd0\xcf\x11\xe0":                                 "an old Office file",
		strings.Repeat("\x00", 257) + "ustar\x0000":        "a tar archive",
		"\x28\xb5\x2f\xfd":                                 "a compressed file",
		"BZh91AY&SY":                                       "a compressed file",
		"\xff\xd8\xff\xe0":                                 "an image",
		"RIFF....WEBPVP8 ":                                 "an image",
		"%PDF-1.7":                                         "a PDF",
		"\x80\x04\x95":                                     "a Python pickle",
		"\x48\x01\x00\x00\x00\x00\x00\x00{\"weight\":":     "a safetensors",
		"\x08\x08\x12\x07pytorch":                          "an ONNX model",
		"\x80\x04\x95........}\x94(\x8c\x08segments":       "a memory snapshot",
		"\x93NUMPY":                                        "a NumPy array",
		"\x89HDF\r\n":                                      "an HDF5 file",
		"PAR1\x15\x04":                                     "a Parquet file",
		"\x7fELF":                                          "a program",

		"a title\n" + `{"format":1,"case":{"batch":1},"reason":"CUDA out of memory`: "a results file",
		`{"format":{"0":1,"1":1`:                           "a results file",
		`{"format":1,"convcliff":"0.2","platform":"linux"`: "a results file",
		`{"format":1,"time_ms":0,"used_bytes":1}`:          "a timeline",
		`{"format": 1, "name": "x", "cudnn": {}}`:          "a device profile",
		`{"deviceVer": 800}`:                               "a device profile",
		`{"sides": [], "matched": 1}`:                      "a comparison",
		`[{"axis": "batch", "from": 1, "to": 2}]`:          "a list of cliffs",
		`{"subject": "net.py", "run": "once"}`:             "a report from `convcliff model`",
		`{"value": 1, "first_failure": 2, "record": {}}`:   "an answer from `convcliff fit`",
		"{\n \"record\": {\"format\": 1, \"case\": {}}}":   "an answer from `convcliff explain`",
		`{"format":1,"case.batch":1}`:                      "a table of flattened records",
		`{"columns":[],"index":[],"data":[`:                `a pandas table in the orient "split"`,
		`{"schema":{},"data":[`:                            `a pandas table in the orient "table"`,
		`{"0":{"format":1,"case":{}}}`:                     `a pandas table in the orient "index"`,
		`[[1,{"batch":1`:                                   `a pandas table in the orient "values"`,
		"{\n \"cells\": [\n  {\"source\": [\"import torch": "a Jupyter notebook",
		`{"dataset_name": "x", "plans_name": "y"}`:         "a plans file of nnU-Net",
		`{"schemaVersion": 1, "traceEvents": [`:            "a profiler's trace",
		`{"axes": {}}`:                                     "a sweep's spec",
		`{"name": "x", "cases": []}`:                       "a sweep's spec",
		`[{"in_channels": 1, "out_channels": 2}]`:          "a sweep's spec",

		"<?xml version=\"1.0\"?>\n<svg>":               "an SVG image",
		"<!DOCTYPE html>\n":                            "an HTML page",
		"batch,in_channels,evidence,status\n":          "a CSV that `convcliff show` wrote",
		"axis,from,to,at,kinds\n":                      "a CSV that `convcliff show` wrote",
		"verdict,case,old_target,new_target\n":         "a CSV that `convcliff compare` wrote",
		",format,case,target\n":                        "a CSV of records from pandas",
		"My run\nUsed Bytes;Time_ms\n":                 "a timeline",
		"in_channels,memory,time\n":                    "a sweep's spec",
		"Out Channels\tsize\n":                         "a sweep's spec",
		"time,cuda:0-usage\n":                          "a timeline",
		"index, memory.used [MiB]\n":                   "a timeline",
		"# ours\nAxes:\n  batch: 1\n":                  "a sweep's spec",
		"backend  peak  status  evidence\n":            "a table that convcliff printed",
		"+---+\n| NVIDIA-SMI 550.54 |\n":               "the screen of nvidia-smi",
		"# gpu    pwr  gtemp\n":                        "a log from nvidia-smi dmon",
		"2026/03/04 10:00:00.000, 0, 500 MiB\n":        "a log from nvidia-smi with no header",
		"===\nLayer (type:depth-idx)   Output Shape\n": "a summary from torchinfo",
		"HloModule jit_f\n":                            "text from XLA",
		"I! CuDNN (v8907) function":                    "a cuDNN log",
		"[cudnn_frontend] INFO":                        "text from cudnn-frontend",
		`{"context": {}, "nodes": [`:                   "text from cudnn-frontend",
		`{"schemaVersion": 1, "deviceProperties": [`:   "a profiler's trace",
		`[{"name": "aten::add", "ph": "X", "ts": 1}`:   "a profiler's trace",
		"Traceback\nRuntimeError: CUDA out of memory":  "an error log",
		"# net\nimport torch\n":                        "Python code",
		"a\x00x\x00e\x00s\x00":                         "binary or in an unknown encoding",
		"step,loss\n1,0.5\n":                           "a CSV file",
	}
	named := map[*format]bool{}
	for text, want := range samples {
		named[identify(newHead([]byte(text)))] = true
		err := NewReader(strings.NewReader(text), "f").WrongKind("what was wanted")
		if !usererr.IsBad(err) || !strings.HasPrefix(err.Error(), "f is "+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if all := slices.Concat(binaryFormats, textFormats); len(named) != len(all) {
		t.Errorf("the samples match %d of the %d formats", len(named), len(all))
	}
	for _, text := range []string{"", "some words\n", `{"other": 1}`, "words\x00\x00\x00"} {
		if kind := NewReader(strings.NewReader(text), "f").Kind(); kind != "" {
			t.Errorf("%q is taken for %s", text, kind)
		}
	}
}
