"""Rewrite cases.txt, and ask PyTorch's real back-end selector about each case.

    micromamba create -y -p /tmp/torch-2.8 -c conda-forge pytorch-cpu=2.8
    python3 regenerate.py /tmp/torch-2.8 [PREFIX...]

A prefix is a conda environment, or a venv with PyTorch's own wheel. Each gives VERSION.txt.
A line of it has the cuDNN built and loaded, the compute capability, and a letter for each
case: "." cuDNN, "w" depthwise, "s" slow_conv2d, "d" dilated, "t" transposed. It needs g++.
"""

import itertools
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Dict, Iterator, List, Sequence

HERE = Path(__file__).parent
Case = Dict[str, Any]

# The cuDNN in each release's default wheel, which the probe reports as built against.
BUILT = {"1.13": 8500, "2.0": 8500, "2.1": 8902, "2.2": 8902, "2.3": 8902, "2.4": 90100, "2.5": 90100, "2.6": 90100}
BUILT.update({"2.7": 90501, "2.8": 91002, "2.9": 91002, "2.10": 91002, "2.11": 91900, "2.12": 92000, "2.13": 92000})
BUILT.update({"2.14": 92400, "2.15": 92600, "2.16": 92801})
# Built and loaded: both sides of each version that a rule tests. 0 is the default wheel's.
VERSIONS = [(0, 0), (0, 90201), (0, 91500), (90201, 90201), (90300, 90300), (90701, 90701), (90800, 90800)]
VERSIONS += [(v, v) for v in (91000, 91001, 91400, 91500, 92400)]


def case(batch: int, channels: int, out: int, size: Sequence[int], kernel: Any, **more: Any) -> Case:
    c: Case = {"batch": batch, "in_channels": channels, "out_channels": out, "size": size, "kernel": kernel}
    return {**c, **more}


def edges() -> Iterator[Case]:
    """Both sides of each limit on elements."""
    most = 2**31 - 1
    for n, dtype, layout in itertools.product(
        (most - 1, most, most + 1), ("fp16", "fp32"), ("contiguous", "channels_last")
    ):
        shared = {"dtype": dtype, "layout": layout}
        yield case(1, 1, 1, [1, n], 1, **shared)
        yield case(1, 1, 1, [1, 1, n], 1, **shared)
        yield case(1, 1, 1, [1, n - 2], [1, 3], transposed=True, **shared)
        yield case(1, 2, 2, [1, n // 2], 1, groups=2, **shared)
        yield case(1, 2, 4, [1, n // 4], 1, groups=2, **shared)
        yield case(2, 2, 2, [1, 1, n // 4], 1, groups=2, **shared)
        yield case(n // 2, 2, 2, [1, 1], 1, groups=2, **shared)
        yield case(1, 2, 2, [1, 1], [1, n // 2], groups=2, padding=[0, n // 4], **shared)


def depthwise(rng: random.Random) -> Case:
    """Near the thresholds of the table for contiguous fp16."""
    channels = rng.choice([31, 32, 127, 128, 128, 255, 256, 256, 511, 512])
    kernel: Any = rng.choice([1, 1, 1, 2, 3, 3, 5, 7, [3, 5]])
    size = [rng.choice([1, 9, 9, 9, 9]), rng.choice([6, 7, 7, 8, 27, 28, 29])][rng.random() < 0.1 :]
    stride: Any = rng.choice([1, 2, 2, 2, 2, 2, 3, [1, 2], [2, 1]])
    if len(size) == 1 and list in (type(kernel), type(stride)):
        kernel, stride = 3, 2
    shared = {"groups": channels, "stride": stride, "padding": 3, "dtype": "fp16"}
    return case(rng.choice([1, 2, 16, 17]), channels, channels, size, kernel, **shared)


def mixed(rng: random.Random) -> Case:
    dims, channels = rng.choice([1, 2, 2, 3, 3, 3]), rng.choice([1, 4, 64, 64])
    side = rng.choice([16, 16, round((rng.choice([2**29, 2**32]) / channels) ** (1 / dims))])
    kernel = [rng.choice([1, 3]) for _ in range(dims)]
    c = case(rng.choice([1, 8]), channels, channels * rng.choice([1, 1, 8]), [side] * dims, kernel)
    c.update(
        groups=rng.choice([1, min(2, channels), channels]), dtype=rng.choice(["fp16", "fp16", "bf16", "fp32", "fp64"])
    )
    c.update(stride=rng.choice([1, 1, 2]), dilation=rng.choice([1, 1, 2]), deterministic=rng.random() < 0.3)
    if rng.random() < 0.25:
        c.update(transposed=True, output_padding=rng.randrange(max(c["stride"], c["dilation"])))
    for key in ("layout", "weight_layout"):
        if dims > 1 and rng.random() < 0.25:
            c[key] = "channels_last"
    return c


def spell(c: Case) -> str:
    """The case in convcliff's keys, with weight_layout, which is otherwise contiguous."""
    values = ("x".join(map(str, v)) if isinstance(v, list) else str(v).lower() for v in c.values())
    pairs = [f"{key}={value}" for key, value in zip(c, values)]
    usual = (
        "batch=1",
        "groups=1",
        "stride=1",
        "dilation=1",
        "output_padding=0",
        "deterministic=false",
        "layout=contiguous",
    )
    return " ".join(["dims=1"] * (len(c["size"]) == 1) + [p for p in pairs if p not in usual])


def tensor(sizes: List[int], layout: str) -> List[int]:
    order = list(range(len(sizes)))
    if layout == "channels_last":
        order.append(order.pop(1))
    strides, step = [0] * len(sizes), 1
    for axis in reversed(order):
        strides[axis], step = step, step * sizes[axis]
    return sizes + strides


def numbers(c: Case) -> str:
    """The case as the probe reads it."""
    dims, groups, transposed = len(c["size"]), c.get("groups", 1), c.get("transposed", False)

    def shape(key: str, usual: int) -> List[int]:
        value = c.get(key, usual)
        return value if isinstance(value, list) else [value] * dims

    outer, inner = c["out_channels"], c["in_channels"]
    if transposed:
        outer, inner = inner, outer
    fields = [c["dtype"], dims, groups, int(transposed), int(c.get("deterministic", False))]
    fields += tensor([c["batch"], c["in_channels"], *c["size"]], c.get("layout", ""))
    fields += tensor([outer, inner // groups, *shape("kernel", 1)], c.get("weight_layout", ""))
    fields += shape("stride", 1) + shape("padding", 0) + shape("dilation", 1) + shape("output_padding", 0)
    return " ".join(map(str, fields))


def ask(prefix: Path, cases: List[Case]) -> None:
    question = "import torch; print(torch.__version__, int(torch.compiled_with_cxx11_abi()))"
    full_version, abi = subprocess.check_output([prefix / "bin/python", "-c", question], text=True).split()
    version = re.findall(r"\d+\.\d+\.\d+", full_version)[0]
    torch = next(prefix.glob("lib/python3.*/site-packages/torch"))
    shipped = BUILT[version.rpartition(".")[0]]
    with tempfile.TemporaryDirectory() as folder:
        probe = f"{folder}/probe"
        command = ["g++", "-std=c++20" if shipped > 91002 else "-std=c++17", "-w", f"-DMAJOR={version[0]}"]
        command.append(f"-D_GLIBCXX_USE_CXX11_ABI={abi}")
        for root in (prefix, torch):
            command += [f"-I{root}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib"]
        command += [str(HERE / "probe.cpp"), "-o", probe, "-Wl,--allow-shlib-undefined", "-ltorch_cpu", "-lc10"]
        subprocess.run(command, check=True)
        lines, text = [], "\n".join(map(numbers, cases)).encode()
        for built, loaded, capability in [(*v, 800) for v in VERSIONS] + [(0, 0, 610), (0, 0, 750)]:
            setting = [str(built or shipped), str(loaded or shipped), str(capability)]
            answers = subprocess.check_output(
                [probe, *setting], input=text, env={"TORCH_CPP_LOG_LEVEL": "ERROR"}
            ).decode()
            lines.append(" ".join([*setting, answers]) + "\n")
    (HERE / f"{version}.txt").write_text("".join(dict.fromkeys(lines)))


def main() -> None:
    rng = random.Random(1)
    cases = [*edges(), *(depthwise(rng) for _ in range(300)), *(mixed(rng) for _ in range(604))]
    (HERE / "cases.txt").write_text("".join(spell(c) + "\n" for c in cases))
    for prefix in sys.argv[1:]:
        ask(Path(prefix).absolute(), cases)


if __name__ == "__main__":
    main()
