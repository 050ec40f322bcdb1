package planner

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/convcliff/convcliff/conv"
	"github.com/convcliff/convcliff/internal/host/worker"
)

// The C in host/lostconfigs/restore.h starts this program as a restorer, with a cuDNN and a card as its arguments.
func init() {
	if worker.HasRole("restorer") && len(os.Args) == 3 {
		serveRestorer(Source{Library: os.Args[1], Device: os.Args[2]}, os.Stdin, os.Stdout)
		os.Exit(0)
	}
}

// serveRestorer reads lines that hold a plan's name and a graph, and answers each with the workspace, or with -1.
func serveRestorer(source Source, questions io.Reader, answers io.Writer) {
	device, err := new(server).open(source)
	for lines := bufio.NewScanner(questions); lines.Scan(); {
		workspace := int64(-1)
		name, graph, _ := strings.Cut(lines.Text(), " ")
		if problem, ok := loggedProblem(graph); ok && err == nil {
			if bytes, ok := device.Workspace(problem, name); ok {
				workspace = bytes
			}
		}
		fmt.Fprintln(answers, workspace)
	}
}

type loggedTensor struct {
	Name, DataType string
	Dim, Stride    []int64
}

// loggedProblem reads a graph as cuDNN's log spells it. It reports false unless that is one convolution in 2D.
func loggedProblem(text string) (p conv.Problem, ok bool) {
	var logged struct {
		OperationGraph struct {
			Tensors []loggedTensor
			Nodes   []struct {
				X, W, Y, DX, DW, DY   string
				Pad, Stride, Dilation []int64
			}
		}
	}
	graph := &logged.OperationGraph
	if json.NewDecoder(strings.NewReader(text)).Decode(&logged) != nil || len(graph.Nodes) != 1 {
		return p, false
	}
	node := graph.Nodes[0]
	var tensors []loggedTensor
	for _, name := range []string{cmp.Or(node.X, node.DX), cmp.Or(node.W, node.DW), cmp.Or(node.Y, node.DY)} {
		i := slices.IndexFunc(graph.Tensors, func(t loggedTensor) bool { return t.Name == name })
		if i < 0 || len(graph.Tensors[i].Dim) != 4 || len(graph.Tensors[i].Stride) != 4 {
			return p, false
		}
		tensors = append(tensors, graph.Tensors[i])
	}
	x, w, y := tensors[0], tensors[1], tensors[2]
	p = conv.Problem{
		Pass: conv.Forward, Layout: conv.Contiguous, Dims: 2,
		Batch: x.Dim[0], InChannels: x.Dim[1], OutChannels: y.Dim[1], Groups: x.Dim[1] / max(w.Dim[1], 1),
	}
	if node.DX != "" {
		p.Pass = conv.DataGrad
	} else if node.DW != "" {
		p.Pass = conv.WeightGrad
	}
	// A tensor with one channel has the same strides in both layouts, so all three are asked.
	if slices.ContainsFunc(tensors, func(t loggedTensor) bool { return t.Stride[3] != 1 }) {
		p.Layout = conv.ChannelsLast
	}
	copy(p.Size[:], x.Dim[2:])
	copy(p.Kernel[:], w.Dim[2:])
	copy(p.Output[:], y.Dim[2:])
	copy(p.Padding[:], node.Pad)
	copy(p.Stride[:], node.Stride)
	copy(p.Dilation[:], node.Dilation)
	p.DType, ok = map[string]conv.DType{
		"CUDNN_DATA_HALF": conv.FP16, "CUDNN_DATA_BFLOAT16": conv.BF16, "CUDNN_DATA_FLOAT": conv.FP32,
	}[x.DataType]
	return p, ok && p.Groups > 0
}
