package logs

import (
	"encoding/json"
	"strings"
	"testing"
)

// The forms are those of XLA's HloInstruction::ToString, conv_algorithm_picker.cc and gpu_conv_runner.cc.
const (
	alarm = `2024-01-01 00:00:00.000000: E external/xla/xla/service/slow_operation_alarm.cc:65] Trying algorithm eng28{k3=0,k2=3} for conv ` +
		`(f32[100,1,501,1401]{3,2,1,0}, u8[0]{0}) custom-call(f32[100,1,530,1430]{3,2,1,0}, f32[1,1,30,30]{3,2,1,0}), window={size=30x30}, ` +
		`dim_labels=bf01_oi01->bf01, custom_call_target="__cudnn$convForward" is taking a while...` + "\n"
	alarmCase = "fp32 Conv2d(1, 1, 30, bias=False) on 100x1x530x1430, fwd:"

	gpuModule = `HloModule jit_step, is_scheduled=true
ENTRY %main (x: bf16[8,32,32,16]) -> bf16[8,16,16,64] {
  %x = bf16[8,32,32,16]{3,2,1,0} parameter(0)
  %w = bf16[64,3,3,16]{3,2,1,0} parameter(1)
  %dy.1 = bf16[8,16,16,64]{3,2,1,0} parameter(2)
  %cudnn-conv.1 = (bf16[8,16,16,64]{3,2,1,0}, u8[4096]{0}) custom-call(%x, %w), window={size=3x3 stride=2x2 pad=1_1x1_1}, dim_labels=b01f_o01i->b01f, custom_call_target="__cudnn$convForward", backend_config={"cudnn_conv_backend_config":{"activation_mode":"kNone","algorithm":{"algo_id":"28","math_type":"DEFAULT_MATH","tuning_knobs":{"3":"0","2":"3"},"is_cudnn_frontend":false,"workspace_size":"4096"}}}
  %cudnn-conv-bw-input.1 = (bf16[8,32,32,16]{3,2,1,0}, u8[0]{0}) custom-call(%dy.1, %w), window={size=3x3 stride=2x2 pad=1_1x1_1}, dim_labels=b01f_o01i->b01f, custom_call_target="__cudnn$convBackwardInput", backend_config={"cudnn_conv_backend_config":{"algorithm":{"algo_id":"0","tuning_knobs":{}}}}
  ROOT %cudnn-conv-bw-filter.1 = (bf16[64,3,3,16]{3,2,1,0}, u8[0]{0}) custom-call(%x, %dy.1), window={size=3x3 stride=2x2 pad=1_1x1_1}, dim_labels=b01f_o01i->b01f, custom_call_target="__cudnn$convBackwardFilter"
}
`
)

func TestXLAAlarms(t *testing.T) {
	log := expect(t, "Epoch 1\n"+alarm+"loss = [1, 2]\n"+strings.Replace(alarm, "eng28{k3=0,k2=3}", "eng0{}", 1), alarmCase+" tried 2 eng0{} of several")
	if log.Format != XLA || log.Torch != "none" || log.Convolutions[0].Line != 2 {
		t.Errorf("%+v", log)
	}
	inNotebook, _ := json.Marshal(alarm)
	expect(t, "{\n \"cells\": [{\"outputs\": [{\"text\": [\n"+string(inNotebook), alarmCase+" tried 1 eng28{k2=3,k3=0}")
}

func TestXLAModuleForAGPU(t *testing.T) {
	const layer = "bf16 Conv2d(16, 64, 3, stride=2, padding=1, bias=False) on 8x16x32x32, "
	expect(t, gpuModule,
		layer+"fwd, channels_last: built 1 eng28{k2=3,k3=0} in 4096",
		layer+"dgrad, channels_last: built 1 eng0{} in 0",
		layer+"wgrad, channels_last: named 1")
}

func TestXLAForms(t *testing.T) {
	const none = "f is text from XLA, but none of its convolutions makes a case:"
	for line, want := range map[string][]string{
		// The labels and the layout together say how a tensor lies in memory.
		`(f32[4,6,28,28]{3,2,1,0}, u8[0]{0}) custom-call(f32[4,8,14,14]{3,2,1,0} %a.1, f32[3,3,6,8]{1,0,2,3} %b), window={size=3x3 stride=2x2 pad=1_1x1_1}, dim_labels=bf01_01io->bf01, custom_call_target="__cudnn$convBackwardInput", backend_config="{\"algorithm\":{\"algo_id\":\"1\",\"tuning_knobs\":{},\"is_cudnn_frontend\":false}}"`: {
			"fp32 Conv2d(6, 8, 3, stride=2, padding=1, bias=False) on 4x6x28x28, dgrad: built 1"},
		`(f32[1,8,8,4]{3,2,1,0}, u8[0]{0}) custom-call(f32[1,8,8,4]{3,2,1,0}, f32[4,1,1,1]{3,2,1,0}, f32[4]{0}), window={size=1x1 rhs_reversal=1x1}, dim_labels=b01f_o01i->b01f, feature_group_count=4, operand_precision={highest,highest}, custom_call_target="__cudnn$convBiasActivationForward"`: {
			"fp32 Conv2d(4, 4, 1, groups=4, bias=False) on 1x4x8x8, fwd, channels_last, no TF32: named 1; it is fused with bias, activation; it flips the kernel"},
		`(f16[2,98,8]{2,1,0}, u8[0]{0}) custom-call(f16[2,100,4]{2,1,0}, f16[8,3,4]{2,1,0}), window={size=3}, dim_labels=b0f_o0i->b0f, custom_call_target="__cudnn$convForward"`: {
			"fp16 Conv2d(4, 8, (3, 1), bias=False) on 2x4x100x1, fwd, channels_last: named 1"},
		`(f32[1,4,8,8]{3,2,1,0}, u8[0]{0}) custom-call(s8[1,4,8,8]{3,2,1,0}, s8[4,4,1,1]{3,2,1,0}), window={size=1x1}, dim_labels=bf01_oi01->bf01, custom_call_target="__cudnn$convForward"`: {
			none, "  the fwd of s8 1x4x8x8 with the weight 4x4x1x1 at line 1: a case has no type s8"},
		`Conv: %c = (f32[2,4,9]{2,1,0}, u8[0]{0}) custom-call(%concatenate.2, %select.3), window={size=9}, dim_labels=bf0_oi0->bf0, custom_call_target="__cudnn$convBackwardFilter"`: {
			none, "  the wgrad with the weight 2x4x9 at line 1: the text does not give its operands' shapes; with XLA_FLAGS=--xla_dump_to=DIR, the files DIR/*after_optimizations.txt do"},
		`f32[4,4,1,1]{3,2,1,0}), window={size=1x1}, dim_labels=bf01_oi01->bf01, custom_call_target="__cudnn$convForward"`: {
			none, "  a convolution at line 1: the log does not describe all of it; it may be cut short, or its lines wrapped"},
		"HloModule jit_add\n" + `%w = s8[32,1,3,3,32]{4,3,2,1,0} custom-call(%a), dim_labels=b01f_oi01?->b01f, custom_call_target="__cudnn$convReorderFilter"`: {"f is text from XLA with no convolution in it; give the module that has the convolutions"},
	} {
		expect(t, line, want...)
	}
}

// jax.hlo is what JAX 0.12.1 prints for the gradient of four layers, with lower(...).as_text("hlo"):
// strided, grouped and dilated, strided with "SAME" padding, and transposed.
func TestRealJAXGradientsAreThePassesOfTheirLayers(t *testing.T) {
	const (
		first  = "fp32 Conv2d(3, 16, 3, stride=2, padding=1, bias=False) on 2x3x32x48, %s, channels_last: named 1"
		second = "fp32 Conv2d(16, 32, 3, padding=2, dilation=2, groups=4, bias=False) on 2x16x16x24, %s, channels_last, no TF32: named 1"
		third  = "fp32 Conv2d(32, 8, 3, stride=2, bias=False) on 2x32x17x25, %s, channels_last: named 1; " +
			"it pads by 0x0 before and 1x1 after, and the case has an input that is padded already"
		transposed = "fp32 Conv2d(5, 8, 2, stride=2, bias=False) on 2x5x16x24, %s, channels_last: named 1"
	)
	pass := func(layer, name string) string { return strings.Replace(layer, "%s", name, 1) }
	expect(t, sample(t, "jax.hlo"),
		pass(first, "fwd"), pass(second, "fwd"), pass(third, "fwd"), pass(transposed, "dgrad"),
		pass(transposed, "fwd"), pass(third, "dgrad"), pass(second, "dgrad"),
		pass(first, "wgrad"), pass(second, "wgrad"), pass(third, "wgrad"), pass(transposed, "wgrad"), pass(first, "dgrad"),
		plainWarnings[false])
}
