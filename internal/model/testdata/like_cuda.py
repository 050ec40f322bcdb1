"""Checks, from inside a trace with no allocator rounding, that it allocates what CUDA's kernels do."""

import copy
import sys
import threading
import traceback

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

RELEASE = tuple(int(number) for number in torch.__version__.split(".")[:2])
N = 1 << 20


def gpu(*shape, **options):
    return torch.empty(*shape, device="cuda", **options)


def measure(function):
    """Returns the bytes that a call leaves alive with its result, and the most that it held."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = function()
    figures = torch.cuda.memory_allocated() - before, torch.cuda.max_memory_allocated() - before
    del result
    return figures


def same(got, want):
    assert got == want, f"got {got}, want {want}"


def check_dropout_keeps_a_mask_of_bytes():
    x = gpu(N, requires_grad=True)
    same(measure(lambda: F.dropout(x, 0.5)), (5 * N, 5 * N))
    same(measure(lambda: F.dropout(x, 0.5, training=False)), (0, 0))


def check_a_product_can_have_a_wider_result():
    if RELEASE < (2, 8):
        return
    a, b, bias = gpu(2, 3, 4, dtype=torch.half), gpu(2, 4, 5, dtype=torch.half), gpu(3, 5)
    for product, shape in (
        (torch.mm(a[0], b[0], torch.float32), (3, 5)),
        (torch.bmm(a, b, torch.float32), (2, 3, 5)),
        (torch.addmm(bias, a[0], b[0], torch.float32), (3, 5)),
        (torch.baddbmm(bias, a, b, torch.float32), (2, 3, 5)),
    ):
        same((product.shape, product.dtype), (shape, torch.float32))


def check_batch_norm_is_cudnns():
    x = gpu(4, 8, 64, 64, requires_grad=True)
    assert "Cudnn" in nn.BatchNorm2d(8).cuda()(x).grad_fn.name()
    assert "Native" in nn.BatchNorm2d(8).cuda()(x.bfloat16()).grad_fn.name()
    norm, strided = nn.BatchNorm2d(8).cuda(), x[:, :, ::2]
    same(measure(lambda: norm(strided))[0], 2 * 4 * strided.numel() + 2 * 8 * 4)  # It keeps a dense copy.


def check_autocast_follows_cudas_lists():
    conv, linear, x = nn.Conv2d(8, 8, 3).cuda(), nn.Linear(62, 4).cuda(), gpu(2, 8, 64, 64)
    for mode in (torch.enable_grad, torch.inference_mode):
        with mode(), torch.autocast("cuda"):
            y = conv(x)
            lower = y, linear(y), y @ y, torch.mm(x[0, 0], x[0, 0]), F.relu(y), y.mean(), F.max_pool2d(y, 2)
            same({t.dtype for t in lower}, {torch.float16})
            wider = y.softmax(1), y.sum(), y**2, y.exp(), y.norm(), F.layer_norm(y, [62]), F.group_norm(y, 2)
            same({t.dtype for t in wider}, {torch.float32})
            same(F.cross_entropy(y, gpu(2, 62, 62, dtype=torch.long)).dtype, torch.float32)
            same(torch.addcmul(y, y, y).dtype, torch.float16)
            same(torch.addcmul(y, y, y.float()).dtype, torch.float32)
            same(F.interpolate(y, scale_factor=2).dtype, torch.float32 if RELEASE >= (2, 2) else torch.float16)
            same((x.double() @ x.double()).dtype, torch.float64)
            same((torch.ones(2, 2) @ torch.ones(2, 2)).dtype, torch.float32)
            with torch.autocast("cuda", enabled=False):
                same(conv(x).dtype, torch.float32)
    with torch.autocast("cuda", dtype=torch.bfloat16):
        same(conv(x).dtype, torch.bfloat16)


def check_autocast_knows_each_operator_of_this_release():
    policies = sys.modules["convcliff_worker.tracer.autocast"].POLICIES
    if RELEASE <= (2, 10):  # What a later one adds is named in the report.
        same([operator for operator, policy in policies.items() if policy == "unknown"], [])
    assert len(policies) > 90


def check_autocast_casts_a_weight_once():
    weight, x = gpu(1024, 1024, requires_grad=True), gpu(8, 1024, dtype=torch.half)
    before = torch.cuda.memory_allocated()
    with torch.no_grad(), torch.autocast("cuda"):
        same(measure(lambda: F.linear(x, weight))[0], 2 * N + 2 * x.numel())
        same(measure(lambda: F.linear(x, weight))[0], 2 * x.numel())
    same(torch.cuda.memory_allocated(), before)


def check_softmax_widens_without_a_copy():
    x = gpu(1024, 1024, dtype=torch.half)
    with torch.autocast("cuda"):
        same(measure(lambda: x.softmax(1)), (4 * N, 4 * N))


def check_attention_holds_no_scores():
    if RELEASE < (2, 1):
        return
    for dtype, kernel in ((torch.half, "Flash"), (torch.float, "Efficient")):
        q = gpu(2, 4, 4096, 64, dtype=dtype, requires_grad=True)
        assert kernel in F.scaled_dot_product_attention(q, q, q).grad_fn.name()
        assert measure(lambda q=q: F.scaled_dot_product_attention(q, q, q).sum().backward())[1] < 2 * 4 * 4096**2
    mask = gpu(4096, 4096, dtype=torch.bool)
    assert "Efficient" in F.scaled_dot_product_attention(q, q, q, mask).grad_fn.name()
    q = q.double()
    assert measure(lambda: F.scaled_dot_product_attention(q, q, q))[1] > 2 * 4 * 4096**2 * 8


def check_convolutions_keep_channels_last():
    conv, x = nn.Conv3d(8, 8, 3).cuda(), gpu(2, 8, 8, 8, 8)
    last = torch.channels_last_3d
    assert conv(x).is_contiguous()
    assert conv(x.to(memory_format=last)).is_contiguous(memory_format=last)
    assert F.pad(x.to(memory_format=last), [1] * 6, "replicate").is_contiguous()


def check_adam_works_on_all_weights_at_once():
    weights = [nn.Parameter(gpu(N)) for _ in range(4)]
    for weight in weights:
        weight.grad = gpu(N)
    optimizer = torch.optim.Adam(weights)
    kept, most = measure(optimizer.step)
    same(kept, 2 * 16 * N)
    same(most - kept, 16 * N if RELEASE >= (2, 1) else most - kept)  # A square root of each second moment.


def check_the_scaler_lets_the_optimizer_step():
    model = nn.Linear(2048, 2048).cuda()
    optimizer, scaler = torch.optim.Adam(model.parameters()), torch.cuda.amp.GradScaler()
    scaler.scale(model(gpu(8, 2048)).sum()).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    same((len(optimizer.state), scaler.get_scale()), (2, 65536.0))


def check_gradients_are_summed_in_place():
    x = gpu(N, requires_grad=True)
    y = x * 2
    loss = (y * 3).sum() + (y * 4).sum()
    same(measure(loss.backward), (4 * N, (8 if RELEASE >= (2, 0) else 12) * N + 4))


def check_checkpoints_recompute_under_autocast():
    block, x = nn.Sequential(nn.Conv2d(8, 8, 1), nn.Dropout(), nn.Conv2d(8, 8, 1)).cuda(), gpu(2, 8, 256, 256)
    seen = []
    block[0].register_forward_hook(lambda _, __, y: seen.append((y.dtype, y.device.type)))
    for reentrant in (True, False):
        with torch.autocast("cuda"):
            y = checkpoint(block, x.requires_grad_(), use_reentrant=reentrant)
        y.sum().backward()
    same(seen, [(torch.half, "cuda")] * 4)


def check_offloading_frees_the_gpu():
    x = gpu(N, requires_grad=True)
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        same(measure(lambda: x.sin().sin().sin())[0], 4 * N)
        x.sin().sin().sum().backward()


def check_tensors_look_like_cudas():
    x = gpu(3, 2000)
    same((x.is_cuda, x.is_meta, str(x.device), x.type()), (True, False, "cuda:0", "torch.cuda.FloatTensor"))
    made = [
        torch.ones(2).cuda(),
        torch.ones(2).to(0),
        torch.ones(2).to(x),
        torch.ones(2).type_as(x),
        torch.ones(2).type(torch.cuda.HalfTensor),
        torch.ones(2).pin_memory().to(device=x.device, non_blocking=True),
        torch.cuda.FloatTensor([1, 2]),
        torch.tensor([x.sum(), x.mean()], device="cuda"),
        torch.randn(2, device="cuda", generator=torch.Generator("cuda").manual_seed(1)),
        torch.zeros_like(x),
        x.new_tensor([1]),
        x.new([1]),
        x.new(2, 3),
        x[[0, 1]],
        copy.deepcopy(x),
    ]
    same([t.is_cuda for t in made], [True] * len(made))
    same((x.cpu().numpy().shape, x.to("cpu").device.type, len(x.tolist())), ((3, 2000), "cpu", 3))
    same((f"{x.sum():.2f}", float(x.mean()), "cuda:0" in repr(x)), ("0.50", 0.5, True))
    assert torch.isfinite(x.sum()) and torch.isfinite(x).all() and not torch.isnan(x).any()


def check_small_tensors_keep_their_values():
    counter = torch.zeros(2, dtype=torch.long, device="cuda")
    counter += torch.tensor([3, 4]).cuda()
    counter[0] = 5
    same(counter.tolist(), [5, 4])
    same(torch.arange(6, device="cuda")[torch.arange(6, device="cuda") > 3].shape, (2,))
    nn.BatchNorm2d(8, momentum=None).cuda()(gpu(2, 8, 16, 16))


def check_moving_a_model_keeps_its_parameters():
    model = nn.Sequential(nn.Linear(1024, 1024, bias=False), nn.Linear(1024, 1024, bias=False))
    weight = model[1].weight = model[0].weight
    same(measure(model.cuda)[0], 4 * N)
    assert model[0].weight is model[1].weight is weight and weight.is_cuda
    same(measure(model.cpu)[0], -4 * N)


def check_the_real_meta_device_takes_no_memory():
    same(measure(lambda: torch.empty(N, device="meta") + 1), (0, 0))
    assert torch.empty(1, device="meta").is_meta
    same(measure(lambda: nn.Linear(1024, 1024, bias=False, device="meta").to_empty(device="cuda"))[0], 4 * N)


def check_default_devices():
    if RELEASE >= (2, 0):
        with torch.device("cuda"):
            same(measure(lambda: nn.Linear(1024, 1024, bias=False))[0], 4 * N)
            assert torch.tensor(1).is_cuda
    torch.set_default_tensor_type("torch.cuda.FloatTensor")
    assert torch.zeros(1).is_cuda
    torch.set_default_tensor_type(torch.FloatTensor)


def check_lazy_modules_and_streams():
    model = nn.Sequential(nn.LazyConv2d(8, 3), nn.LazyBatchNorm2d()).to(0)
    with torch.cuda.stream(torch.cuda.Stream()), torch.cuda.device(0), torch.random.fork_rng():
        y = model(gpu(2, 3, 32, 32))
    y.record_stream(torch.cuda.current_stream())
    same((model[0].weight.shape, model[0].weight.is_cuda), ((8, 3, 3, 3), True))


def check_threads_reach_the_gpu():
    made = []
    thread = threading.Thread(target=lambda: made.append(gpu(N)))
    same(measure(lambda: (thread.start(), thread.join()))[0], 4 * N)


def check_custom_functions_see_cuda_in_backward():
    class Doubled(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 2

        @staticmethod
        def backward(context, gradient):
            assert gradient.is_cuda
            return gradient * torch.full_like(gradient, 2, device="cuda")

    x = gpu(N, requires_grad=True)
    same(measure(lambda: Doubled.apply(x).sum().backward())[0], 4 * N)


def check_classes_stay_classes():
    """Libraries subclass them, and write annotations such as `torch.cuda.CUDAGraph | None`."""
    names = ["CUDAGraph", "Event", "Stream", "ExternalStream", "graph", "device", "FloatTensor"]
    if RELEASE >= (2, 5):
        names.append("MemPool")
    same([name for name in names if not isinstance(getattr(torch.cuda, name), type)], [])


def check_a_gradient_penalty():
    critic = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.LeakyReLU(), nn.Conv2d(8, 1, 3, 2)).cuda()
    x = gpu(2, 3, 32, 32, requires_grad=True)
    (gradient,) = torch.autograd.grad(critic(x).sum(), x, create_graph=True)
    (gradient.flatten(1).norm(dim=1) - 1).pow(2).mean().backward()
    same(critic[0].weight.grad.shape, (8, 3, 3, 3))


def check_common_layers_train():
    x, volume = gpu(4, 16, 64, requires_grad=True), gpu(2, 4, 16, 16, 16, requires_grad=True)
    labels = gpu(2, 16, 16, 16, dtype=torch.long)
    spectral = nn.utils.spectral_norm(nn.Conv3d(4, 4, 3)).cuda()
    runs = [
        lambda: nn.TransformerEncoderLayer(64, 4, batch_first=True).cuda()(x),
        lambda: nn.LSTM(64, 32, 2, bidirectional=True).cuda()(x)[0],
        lambda: nn.Conv1d(16, 16, 4, padding="same", groups=2).cuda()(x),
        lambda: nn.Embedding(100, 64).cuda()(labels),
        lambda: nn.ConvTranspose3d(4, 2, 2, 2).cuda()(F.max_pool3d(volume, 2)),
        lambda: nn.InstanceNorm3d(4, affine=True).cuda()(volume),
        lambda: spectral(volume),
        lambda: F.interpolate(F.avg_pool3d(volume, 2), scale_factor=2, mode="trilinear"),
        lambda: F.adaptive_avg_pool3d(F.dropout3d(volume), 2),
        lambda: F.cross_entropy(volume, labels),
        lambda: volume.softmax(1) * F.one_hot(labels, 4).movedim(-1, 1),
        lambda: F.binary_cross_entropy_with_logits(volume, torch.zeros_like(volume)),
        lambda: F.grid_sample(volume, gpu(2, 8, 8, 8, 3), align_corners=False),
        lambda: volume[volume > 0],
        lambda: torch.fft.rfft(x).abs(),
    ]
    for run in runs:
        for amp in (False, True):
            with torch.autocast("cuda", enabled=amp):
                loss = run().float().mean()
            loss.backward()
        with torch.inference_mode():
            run()


failures = 0
for name, check in list(globals().items()):
    if name.startswith("check_"):
        try:
            check()
        except Exception:
            failures += 1
            traceback.print_exc()
assert not failures, f"{failures} checks failed"
print("all checks passed")
