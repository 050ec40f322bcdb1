"""The guard on a real CPU PyTorch. Low limits make it split small tensors."""

import contextlib
import importlib
import logging
import random
import sys
import threading
import unittest
import warnings
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn
from torch._prims_common import suggest_memory_format
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import convcliff
from convcliff import _guard

LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
IS_NEW = not torch.__version__.startswith("1.")


def splitting():
    return convcliff.guard(max_elements=64, cpu=True)


@contextlib.contextmanager
def counting_splits():
    with mock.patch.object(_guard, "convolve_in_slabs", wraps=_guard.convolve_in_slabs) as spy:
        yield spy


def draw(dims, low, high):
    return [random.randint(low, high) for _ in range(dims)]


def draw_layer():
    """Returns a layer and an input that it takes."""
    dims, groups, bias = random.randint(1, 3), random.choice((1, 1, 2, 4)), random.random() < 0.7
    kernel, stride, dilation, padding = draw(dims, 1, 4), draw(dims, 1, 3), draw(dims, 1, 2), draw(dims, 0, 3)
    if random.random() < 0.35:
        extra = [random.randrange(max(s, d)) for s, d in zip(stride, dilation)]
        layer = getattr(nn, f"ConvTranspose{dims}d")(4, 8, kernel, stride, padding, extra, groups, bias, dilation)
    else:
        if random.random() < 0.3:
            padding, stride = random.choice(("same", "same", "valid")), 1
        mode = random.choice(("zeros", "zeros", "zeros", "reflect", "replicate", "circular"))
        layer = getattr(nn, f"Conv{dims}d")(4, 8, kernel, stride, padding, dilation, groups, bias, mode)
    x = torch.randn(random.choice((1, 2, 12)), 4, *draw(dims, 17 if dims == 1 else 7, 20 if dims == 1 else 10))
    if dims > 1 and random.random() < 0.3:
        x = x.to(memory_format=LAST[x.dim()])
    return layer, x[0] if layer.padding_mode == "zeros" and random.random() < 0.1 else x


def output_and_gradients(layer, x, around=contextlib.nullcontext):
    leaves = [x.requires_grad_(), *layer.parameters()]
    with around():
        y = layer(x)
    gy = torch.randn(y.shape, generator=torch.Generator().manual_seed(0)).to(y.dtype)
    return [y, *torch.autograd.grad(y, leaves, gy)]


class Case(unittest.TestCase):
    def setUp(self):
        random.seed(0)
        torch.manual_seed(0)
        warnings.simplefilter("ignore")
        logging.getLogger("convcliff").setLevel(logging.ERROR)

    def assert_close(self, got, want, tolerance, what=""):
        for a, b in zip(got, want):
            self.assertEqual(a.shape, b.shape, what)
            self.assertLessEqual((a.double() - b.double()).abs().max(), tolerance * (1 + b.abs().max()), what)

    def assert_same_when_split(self, layer, x):
        want = output_and_gradients(layer, x)
        with splitting(), counting_splits() as spy:
            got = output_and_gradients(layer, x)
        self.assert_close(got, want, 1e-11, f"{layer} on {x.shape}")
        return spy.called


class Equality(Case):
    def test_outputs_and_gradients(self):
        drawn = [draw_layer() for _ in range(200)]
        self.assertGreater(sum(self.assert_same_when_split(layer.double(), x.double()) for layer, x in drawn), 190)

    def test_autocast(self):
        def autocast():
            return torch.autocast("cpu", torch.bfloat16)

        for _ in range(40):
            layer, x = draw_layer()
            x = x.contiguous()
            # Some of oneDNN's bf16 kernels are wrong for odd layers, whole or in slabs.
            with torch.backends.mkldnn.flags(enabled=False):
                exact, plain = output_and_gradients(layer, x), output_and_gradients(layer, x, autocast)
                with splitting():
                    got = output_and_gradients(layer, x, autocast)
            self.assertEqual([t.dtype for t in got], [t.dtype for t in plain], layer)
            for split, whole, right in zip(got, plain, exact):
                error_of_whole = float((whole - right).abs().max() / (1 + right.abs().max()))
                self.assert_close([split], [right], 0.03 + error_of_whole, f"{layer} on {x.shape}")

    def test_a_weight_that_is_split_once_and_used_again_under_autocast(self):
        layer, large, small = nn.Conv1d(2, 2, 3), torch.randn(1, 2, 50), torch.randn(1, 2, 5)
        with splitting(), torch.autocast("cpu", torch.bfloat16):
            layer(large)
            y = layer(small)
        self.assertGreater(torch.autograd.grad(y.sum(), layer.weight)[0].abs().sum(), 0)

    def test_second_derivatives(self):
        for layer in (nn.Conv2d(2, 2, 3, 2, 1).double(), nn.ConvTranspose2d(2, 2, 3, 2, 1).double()):
            x = torch.randn(1, 2, 7, 6, dtype=torch.float64, requires_grad=True)

            def penalty_gradients(layer=layer, x=x):
                (gradient,) = torch.autograd.grad(layer(x).pow(2).sum(), x, create_graph=True)
                return torch.autograd.grad(gradient.pow(2).sum(), [x, *layer.parameters()])

            want = penalty_gradients()
            with splitting():
                self.assert_close(penalty_gradients(), want, 1e-11)

    def test_frozen_weights_in_place_activations_and_checkpoints(self):
        class Net(nn.Sequential):
            def forward(self, x):
                return checkpoint(super().forward, x, use_reentrant=False)

        net = Net(nn.Conv2d(2, 4, 3), nn.ReLU(inplace=True), nn.Conv2d(4, 2, 3)).double()
        x = torch.randn(1, 2, 12, 12, dtype=torch.float64)
        self.assertTrue(self.assert_same_when_split(net, x))
        net.requires_grad_(False)
        (want,) = torch.autograd.grad(net(x).sum(), x)
        with splitting():
            self.assert_close(torch.autograd.grad(net(x).sum(), x), [want], 1e-11)

    @unittest.skipUnless(IS_NEW, "diffusers needs PyTorch 2")
    def test_the_causal_convolutions_of_diffusers(self):
        for module, name in (
            ("wan", "WanCausalConv3d"),
            ("hunyuan_video", "HunyuanVideoCausalConv3d"),
            ("cogvideox", "CogVideoXCausalConv3d"),
            ("ltx", "LTXVideoCausalConv3d"),
        ):
            causal = getattr(importlib.import_module("diffusers.models.autoencoders.autoencoder_kl_" + module), name)
            layer = causal(4, 4, 3, **({"padding": 1} if module == "wan" else {})).double()
            if module == "cogvideox":  # It returns its cache too.
                layer.register_forward_hook(lambda _, __, output: output[0])
            self.assertTrue(self.assert_same_when_split(layer, torch.randn(1, 4, 5, 8, 9, dtype=torch.float64)), name)


class Calls(TorchDispatchMode):
    """Notes the operators, and the layouts of each convolution's input and weight."""

    def __init__(self):
        super().__init__()
        self.operators, self.layouts = [], set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.operators.append(str(operator))
        operands = {"aten.convolution.default": args[:2], "aten.convolution_backward.default": args[1:3]}
        if str(operator) in operands:
            self.layouts.add(tuple(suggest_memory_format(t) for t in operands[str(operator)]))
        return operator(*args, **(kwargs or {}))


class Behaviour(Case):
    def test_other_calls_are_untouched(self):
        layer, x = nn.Conv3d(4, 4, 3), torch.randn(1, 4, 8, 8, 8)
        with Calls() as plain:
            layer(x)
        for limits in ({"cpu": True}, {"max_elements": 1}):
            with convcliff.guard(**limits), Calls() as guarded:
                layer(x)
            self.assertEqual(guarded.operators, plain.operators)

    def test_slabs_keep_the_layout_by_which_pytorch_avoids_faulty_engines(self):
        x = torch.randn(2, 4, 3, 8, 9)
        permuted, expanded = x.transpose(0, 2).contiguous().transpose(0, 2), x[:, :1].expand(x.shape)
        for given in (x, x.to(memory_format=LAST[5]), permuted, expanded):
            for layer in (nn.Conv3d(4, 4, 3, padding=1), nn.ConvTranspose3d(4, 4, 3)):
                with Calls() as plain:
                    output_and_gradients(layer, given)
                with splitting(), Calls() as guarded:
                    output_and_gradients(layer, given)
                self.assertEqual(guarded.layouts, plain.layouts)
                self.assertFalse([name for name in guarded.operators if "cudnn" in name])

    def test_it_comes_off_again(self):
        before = F.conv3d, F.conv_transpose1d
        outer = convcliff.guard()
        with self.assertRaises(ZeroDivisionError), splitting():
            _ = 1 / 0
        self.assertIsNot(F.conv3d, before[0])
        outer.remove()
        outer.remove()
        self.assertEqual((F.conv3d, F.conv_transpose1d), before)

    def test_keywords_lists_and_other_threads(self):
        x, weight = torch.randn(1, 2, 20, 20), torch.randn(2, 2, 3, 3)
        arguments = {"input": x, "weight": weight, "stride": [2], "padding": [1, 0]}
        got = []
        with splitting(), counting_splits() as spy:
            thread = threading.Thread(target=lambda: got.append(F.conv2d(**arguments)))
            thread.start()
            thread.join()
        self.assertEqual(spy.call_count, 1)
        self.assert_close(got, [F.conv2d(**arguments)], 1e-5)

    def test_each_shape_is_logged_once_and_no_process_starts(self):
        started = []
        sys.addaudithook(lambda event, _: started.append(event) if event in ("subprocess.Popen", "os.fork") else None)
        layer = nn.Conv1d(3, 5, 3)
        with self.assertLogs("convcliff") as log, convcliff.guard(max_column_bytes=1000, cpu=True):
            for length in (101, 101, 5, 202, 101):
                layer(torch.randn(1, 3, length))
        self.assertEqual(len(log.output), 2)
        self.assertIn("conv1d of 1x3x101 with a weight of 5x3x3 runs in 5 slabs along dim 2", log.output[0])
        self.assertEqual(started, [])

    def test_wrong_calls_get_pytorchs_own_errors(self):
        x, weight = torch.randn(1, 2, 20, 20), torch.randn(2, 2, 3, 3)
        for wrong in ({"stride": 0}, {"stride": 2, "padding": "same"}, {"padding": "x"}, {"padding": (1, 1, 1)}):
            with self.assertRaises(RuntimeError) as plain:
                F.conv2d(x, weight, **wrong)
            with self.assertRaises(RuntimeError) as guarded, splitting():
                F.conv2d(x, weight, **wrong)
            self.assertEqual(str(guarded.exception), str(plain.exception))
        with self.assertRaisesRegex(ValueError, "max_elements must be a whole number above 0"):
            convcliff.guard(max_elements=0)

    def test_a_subclass_of_tensor_stays_one(self):
        class Image(torch.Tensor):
            pass

        layer, x = nn.Conv2d(2, 2, 3).double(), torch.randn(1, 2, 9, 9).double().as_subclass(Image)
        with splitting():
            self.assertIsInstance(layer(x).relu_(), Image)
        self.assertTrue(self.assert_same_when_split(layer, x))

    def test_recorders_get_the_plain_call(self):
        net, x = nn.Sequential(nn.Conv2d(2, 2, 3)), torch.randn(1, 2, 9, 9)
        want = net(x)
        with splitting(), counting_splits() as spy:
            if IS_NEW:
                got = [torch.func.vmap(net)(x[None])[0]]
            else:
                got = [torch.jit.script(net)(x), torch.jit.trace(net, x, check_trace=False)(x)]
        self.assert_close(got, [want] * len(got), 1e-5)
        self.assertFalse(spy.called)

    @unittest.skipUnless(IS_NEW, "torch.compile came with PyTorch 2")
    def test_under_torch_compile(self):
        net = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.ReLU(), nn.ConvTranspose2d(4, 2, 2, 2)).double()
        compiled = torch.compile(net, backend="aot_eager")
        for length in (12, 14):  # The second makes the sizes dynamic.
            x = torch.randn(1, 2, length, 12, dtype=torch.float64)
            want = output_and_gradients(net, x)
            with convcliff.guard(max_column_bytes=2000, cpu=True), counting_splits() as spy:
                self.assert_close(output_and_gradients(compiled, x), want, 1e-11)
            self.assertEqual(spy.call_count, 2)
        torch.compiler.reset()
        with convcliff.guard(cpu=True):  # A call that is not split does not break the graph.
            whole = torch.compile(net, backend="aot_eager", fullgraph=True)
            self.assert_close(output_and_gradients(whole, x), want, 1e-11)
        self.assert_close(output_and_gradients(whole, x), want, 1e-11)


if __name__ == "__main__":
    unittest.main()
