"""Under each of PyTorch's transforms, a guarded layer gives the plain layer's outputs and gradients."""

import copy
import io
import pickle
import unittest
import warnings

import torch
import torch.nn.functional as F
from test_guard import IS_NEW, Case, counting_splits, output_and_gradients, splitting
from torch import nn
from torch.autograd import forward_ad
from torch.autograd.functional import hessian, jacobian
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

if IS_NEW:
    from torch import func
else:
    import functorch as func


def weights_gradients(net, x):
    """Goes through .backward(), which leaves None for a gradient that is lost."""
    y = net(x.requires_grad_())
    y.pow(2).sum().backward()
    return [y, x.grad, *(parameter.grad for _, parameter in sorted(net.named_parameters()))]


def forward_mode(net, x):
    with forward_ad.dual_level():
        return list(forward_ad.unpack_dual(net(forward_ad.make_dual(x, x.cos()))))


def many_gradients(net, x):
    y = net(x.requires_grad_())
    gy = torch.stack([y.detach().sin(), y.detach().cos()])
    leaves = [x, *net.parameters()]
    by_vmap = func.vmap(lambda one: torch.autograd.grad(y, leaves, one, retain_graph=True))(gy)
    return [*by_vmap, *torch.autograd.grad(y, leaves, gy, is_grads_batched=True)]


def recorded(record):
    return lambda net, x: weights_gradients(record(net, x), x)


def exported(strict):
    def export(net, x):
        batch = {0: torch.export.Dim("batch", min=1, max=1000)}
        return torch.export.export(net, (x,), dynamic_shapes=[batch], strict=strict).module()

    return recorded(export)


def saved_and_loaded(net, _):
    file = io.BytesIO()
    torch.save(net, file)
    return torch.load(io.BytesIO(file.getvalue()), **({"weights_only": False} if IS_NEW else {}))


TRANSFORMS = {
    "fx": recorded(lambda net, _: torch.fx.symbolic_trace(net)),
    "make_fx": recorded(lambda net, x: make_fx(net)(x)),
    "deepcopy": recorded(lambda net, _: copy.deepcopy(net)),
    "torch.save": recorded(saved_and_loaded),
    "vmap": lambda net, x: [func.vmap(net)(torch.stack([x, -x]))],
    "func.grad": lambda net, x: [func.grad(lambda x: net(x).pow(2).sum())(x)],
    "func.jvp": lambda net, x: func.jvp(net, (x,), (x.cos(),)),
    "forward mode": forward_mode,
    "jacobian": lambda net, x: [jacobian(lambda x: net(x).sum((0, 2, 3)), x, vectorize=True)],
    "hessian": lambda net, x: [hessian(lambda s: net(x * s).pow(2).sum(), x.new_ones(5), vectorize=True)],
    "many gradients": many_gradients,
}
if hasattr(torch.jit, "script"):  # PyTorch 2.16 has no TorchScript.
    TRANSFORMS["jit.trace"] = recorded(lambda net, x: torch.jit.trace(net, x, check_trace=False))
    TRANSFORMS["jit.script"] = recorded(lambda net, _: torch.jit.script(net))
if IS_NEW:
    TRANSFORMS["export"], TRANSFORMS["strict export"] = exported(False), exported(True)
    TRANSFORMS["compiled vmap"] = lambda net, x: [torch.compile(func.vmap(net), backend="eager")(x[None])]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv2d(2, 4, 3, padding=1), nn.ConvTranspose2d(4, 2, 2, 2)
        self.kernel, self.blur = nn.Parameter(torch.randn(2, 2, 3, 3)), F.conv2d

    def forward(self, x):
        return self.blur(self.up(self.down(x).tanh()), self.kernel)


def net_and_input(layout=torch.contiguous_format):
    torch.manual_seed(0)
    return Net().double(), torch.randn(2, 2, 6, 5, dtype=torch.float64).to(memory_format=layout)


class Transforms(Case):
    def test_each_gives_the_plain_result(self):
        for name, transform in TRANSFORMS.items():
            with self.subTest(name):
                want = transform(*net_and_input())
                if IS_NEW:
                    torch.compiler.reset()
                with splitting():
                    got = transform(*net_and_input())
                self.assertEqual([t is None for t in got], [t is None for t in want])
                self.assert_close([t for t in got if t is not None], [t for t in want if t is not None], 1e-11)

    def test_many_gradients_at_once_go_through_the_slabs(self):
        for layout in (torch.contiguous_format, torch.channels_last):
            want = many_gradients(*net_and_input(layout))
            with splitting(), counting_splits() as spy:
                self.assert_close(many_gradients(*net_and_input(layout)), want, 1e-11)
            self.assertEqual(spy.call_count, 3)

    @unittest.skipUnless(IS_NEW, "torch.compile came with PyTorch 2")
    def test_a_split_in_a_full_graph_is_an_error_that_names_the_guard(self):
        torch.compiler.reset()
        with splitting(), self.assertRaisesRegex(Exception, "convcliff.guard"):
            net, x = net_and_input()
            torch.compile(net, backend="eager", fullgraph=True)(x)

    def test_a_checkpoint_is_computed_again_after_the_guard_is_off(self):
        for padding, is_cast, reentrant in ((1, True, False), (1, True, True), ("same", False, False)):
            layer, x = nn.Conv2d(2, 2, 2, padding=padding), torch.randn(1, 2, 9, 9, requires_grad=True)
            gradients = []
            for around in (warnings.catch_warnings, splitting):
                with around(), torch.autocast("cpu", torch.bfloat16, enabled=is_cast):
                    y = checkpoint(layer, x, use_reentrant=reentrant)
                y.sum().backward()
                gradients.append([x.grad, layer.weight.grad])
                x.grad = layer.weight.grad = None
            self.assert_close(gradients[1], gradients[0], 0.03 if is_cast else 1e-5)

    def test_the_function_is_held_and_saved_as_pytorchs_own_is(self):
        plain = pickle.dumps(F.conv1d)
        with splitting():
            holder = type("Holder", (), {"conv": F.conv1d})()
            self.assertEqual(pickle.dumps(holder.conv), plain)
            self.assertEqual(holder.conv(torch.ones(1, 1, 99), torch.ones(1, 1, 3)).shape, (1, 1, 97))
        self.assertEqual(pickle.dumps(holder.conv), plain)


class Operands(Case):
    def test_what_pytorch_refuses_is_refused_in_its_words(self):
        x, weight = torch.randn(1, 2, 40, 5), torch.randn(2, 2, 3, 3)
        wrong_for_both = [
            *({"bias": bias} for bias in (torch.ones(1), torch.ones(()), torch.ones(2, 1), torch.ones(3), 1.0)),
            *({"bias": torch.ones(2, dtype=dtype)} for dtype in (torch.float64, torch.int64)),
            *({"weight": other} for other in (weight.double(), torch.randn(3, 3, 3, 3))),
            *({"padding": (1, 1)}, {"padding": (1.0, 1)}, {"dilation": None}, {"stride": "1"}, {"groups": 1.0}),
        ]
        calls = [(name, wrong) for name in ("conv2d", "conv_transpose2d") for wrong in wrong_for_both]
        calls += [("conv_transpose2d", {"output_padding": extra}) for extra in ((1, 0), (-1, 0))]

        def outcome(name, wrong):
            try:
                return getattr(F, name)(**{"input": x, "weight": weight, "bias": None, **wrong}).shape
            except RuntimeError as error:
                return str(error)
            except TypeError as error:  # Its later words depend on whether the argument was passed by name.
                return str(error).split()[:3]

        for name, wrong in calls:
            want = outcome(name, wrong)
            with self.subTest(name=name, wrong=wrong), splitting():
                self.assertEqual(outcome(name, wrong), want)

    def test_a_weight_that_computes_in_its_own_way(self):
        class Doubled(torch.Tensor):
            @classmethod
            def __torch_function__(cls, function, types, args=(), kwargs=None):
                y = super().__torch_function__(function, types, args, kwargs)
                return y * 2 if function is torch.conv1d else y

        def layer(x):
            return F.conv1d(x, weight)

        layer.parameters, weight = list, torch.randn(2, 2, 3).as_subclass(Doubled)
        x = torch.randn(1, 2, 99)
        want = output_and_gradients(layer, x)
        with splitting():
            self.assert_close(output_and_gradients(layer, x), want, 1e-6)

    def test_an_input_in_onednns_layout(self):
        x, weight = torch.randn(1, 2, 9, 9), torch.randn(2, 2, 3, 3)
        with splitting():
            got = F.conv2d(x.to_mkldnn(), weight).to_dense()
        self.assert_close([got], [F.conv2d(x, weight)], 1e-5)


if __name__ == "__main__":
    unittest.main()
