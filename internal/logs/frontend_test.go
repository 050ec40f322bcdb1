package logs

import (
	"strings"
	"testing"
)

const (
	frontendLayer = "fp16 Conv2d(16, 32, 3, stride=2, padding=1, bias=False) on 8x16x32x32, "
	// weightGraph has the keys of Conv_wgrad_attributes, in the frontend's graph_properties.h.
	weightGraph = `{"context":{"compute_data_type":"FLOAT","io_data_type":"FLOAT"},"cudnn_backend_version":"9.8.0","json_version":"1.0",` +
		`"nodes":[{"dilation":[1,1],"inputs":{"DY":"y","X":"x"},"math_mode":"CROSS_CORRELATION","outputs":{"DW":"w"},"post_padding":[0,0],` +
		`"pre_padding":[1,1],"stride":[2,2],"tag":"CONV_WGRAD"}],"tensors":{"y":{"dim":[1,64,208,208],"stride":[2768896,43264,208,1]},` +
		`"w":{"dim":[64,32,3,3],"stride":[288,9,3,1]},"x":{"dim":[1,32,416,416],"stride":[5537792,173056,416,1]}}}`
	weightCase = "fp32 Conv2d(32, 64, 3, stride=2, bias=False) on 1x32x417x417, wgrad: named "
	weightNote = "; it pads by 1x1 before and 0x0 after, and the case has an input that is padded already"
)

// The samples are what the Python package nvidia-cudnn-frontend wrote for a convolution with a ReLU, and for its
// gradient: lines of 1.14.1's log, and 1.5.2's print(graph).
func TestRealFrontendGraphs(t *testing.T) {
	const forward = frontendLayer + "fwd, channels_last: named 1; it is fused with relu_fwd"
	log := expect(t, sample(t, "frontend-1.14.log"),
		forward, frontendLayer+"dgrad, channels_last: built 1 eng22{k2=2,k13=0,k14=3,k23=0} in 0")
	if log.Format != Frontend || log.CuDNN != "9.10.2" || log.Torch != "none" || log.IsPartial {
		t.Errorf("%+v", log)
	}
	expect(t, "The graph:\n"+sample(t, "frontend-1.5.json")+"Done.\n", forward)
}

func TestFrontendForms(t *testing.T) {
	const none = "f is text from cudnn-frontend, but none of its convolutions makes a case:"
	expect(t, weightGraph, weightCase+"1"+weightNote)
	expect(t, "["+weightGraph+", "+weightGraph+"]", weightCase+"2"+weightNote)
	expect(t, weightGraph[:len(weightGraph)-20], none, "  a graph at line 1: "+unreadableJSON)
	expect(t, weightGraph[:250]+"\nKilled\n"+weightGraph, weightCase+"1"+weightNote, "left out a graph at line 1: "+unreadableJSON)
	expect(t, `{"context": {}, "nodes": []}`, "f starts like text from cudnn-frontend, but no convolution can be read from it")
	expect(t, strings.Replace(weightGraph, `"io_data_type":"FLOAT"`, `"io_data_type":"FP8_E4M3"`, 1), none,
		"  the wgrad of fp8_e4m3 1x32x416x416 with the weight 64x32x3x3 at line 1: a case has no type fp8_e4m3")
	expect(t, strings.Replace(weightGraph, "CONV_WGRAD", "MATMUL", 1), "f is text from cudnn-frontend with no "+
		"convolution in it; cuDNN's own log has every convolution, with "+CuDNNLogging)
}

func TestAPlanThatMayBeOfEitherGraphIsOfNeither(t *testing.T) {
	const plan = "\n[cudnn_frontend] CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR : ConvBwdFilter_eng1_k2=0, numeric_notes:[] workSpaceSize: 16\n"
	other := strings.ReplaceAll(weightGraph, `"dim":[1,`, `"dim":[2,`)
	expect(t, weightGraph+plan, strings.Replace(weightCase, "named", "built", 1)+"1 eng1{k2=0} in 16"+weightNote)
	expect(t, weightGraph+"\n"+other+plan,
		weightCase+"1"+weightNote, strings.Replace(weightCase, "on 1x", "on 2x", 1)+"1"+weightNote)
}
