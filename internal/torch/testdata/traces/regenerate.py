"""Rewrite cases.txt, and trace each case through CUDA builds of PyTorch, with no GPU.

    CONDA_OVERRIDE_CUDA=12.9 micromamba create -y -p /tmp/cuda-2.10 -c conda-forge "pytorch=2.10.0=cuda129*"
    python3 regenerate.py HEADERS /tmp/cuda-2.10 [PREFIX...]

HEADERS is a prefix with the headers of cuDNN 9 and of PyTorch's own CUDA, 12 or 13. A PREFIX is a conda
environment, or a venv with PyTorch's default wheel. Each gives a file for each of its TARGETS, with a line
from record.py for each case. 2.10.0 also gives churn.txt and operators.txt, and a venv also gives
wheels/VERSION.txt, from release.py. The variable CASES sets how many cases there are. It needs gcc and nm.
"""

import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Dict, Iterator

HERE = Path(__file__).parent
MIB, GIB = 1 << 20, 1 << 30
# The cuDNN, the compute capability and the API.
# A T4 sends bf16 to the native kernels, as an old cuDNN does large samples.
TARGETS = {
    "2.1.2": ["8902_800_legacy"],
    "2.3.1": ["8902_900"],
    "2.5.1": ["90300_750"],
    "2.6.0": ["90100_750"],
    "2.9.0": ["91002_800"],
    "2.10.0": ["91002_900", "90100_750"],
    "2.14.1": ["92400_800"],
    "2.16.0": ["92801_900", "92801_750"],
}


def mixed(rng: random.Random, index: int) -> Dict[str, Any]:
    dims, groups = rng.choice([1, 2, 2, 3, 3]), rng.choice([1, 1, 1, 2, 5, 32])
    channels = [groups * rng.choice([1, 3, 8]) for _ in range(2)]
    kernel = rng.choice([1, 2, 3, 3])
    # Large samples trip the 32-bit gate. No two cases have one size, so none finds a cached plan.
    size = [round((rng.choice([2**12, 2**18, 2**23, 2**23, 2**31]) / channels[0]) ** (1 / dims)) + 4] * dims
    size[-1] += index
    c: Dict[str, Any] = {
        "dims": dims,
        "batch": rng.choice([1, 3]),
        "in_channels": channels[0],
        "out_channels": channels[1],
    }
    c.update(
        groups=groups,
        size="x".join(map(str, size)),
        kernel=kernel,
        dtype=rng.choice(["fp16", "bf16", "bf16", "fp32", "fp64"]),
    )
    c["pass"] = rng.choice(["fwd", "dgrad", "wgrad", "train", "train"])
    stride, dilation = rng.choice([1, 1, 2]), rng.choice([1, 1, 2])
    c.update(stride=stride, dilation=dilation, padding=rng.choice([0, 0, 1, 2]))
    if rng.random() < 0.25:
        c.update(transposed="true", output_padding=rng.randrange(max(stride, dilation)))
    elif c["pass"] in ("fwd", "train") and rng.random() < 0.6:
        c["padding_mode"] = rng.choice(["zeros", "reflect", "replicate", "circular"])
        if stride == 1 and rng.random() < 0.4:
            c["padding"] = "same"
    for key, value, chance in (
        ("layout", "channels_last", 0.35 * (dims > 1)),
        ("bias", "false", 0.3),
        ("benchmark", "true", 0.1),
    ):
        if rng.random() < chance:
            c[key] = value
    c["capacity"] = rng.choice([400 * MIB, 4096 * GIB, 4096 * GIB, 4096 * GIB])
    c["plans"] = (
        f"{rng.choice([1, 1, 23])}:{rng.choice([0, 5000, 3000000, 350000000])},2:{rng.choice([70000, 90000000])},3:0"
    )
    return c


def cases() -> Iterator[str]:
    rng = random.Random(1)
    for index in range(int(os.environ.get("CASES", "600"))):
        usual = ("batch=1", "groups=1", "stride=1", "dilation=1", "padding=0", "output_padding=0", "padding_mode=zeros")
        pairs = (f"{key}={value}" for key, value in mixed(rng, index).items())
        yield " ".join(pair for pair in pairs if pair not in usual)


def build(headers: Path, prefix: Path, folder: str) -> str:
    """Compile nogpu.c, with a function that returns 0 for each that it lacks."""
    names = ("torch_cuda", "c10_cuda", "torch_cpu", "torch_python")
    libraries = {name: next(prefix.glob(f"lib/**/lib{name}.so")) for name in names}
    undefined = subprocess.check_output(["nm", "-D", "-u", *libraries.values()]).decode()
    wanted = sorted(set(re.findall(r" ((?:__)?cu(?:da|dnn|blas)[A-Z]\w+)", undefined)))
    # The driver's and NVML's functions are looked up by name, for the out-of-memory message.
    wanted += {name.decode() for name in re.findall(rb"\b(?:nvml|cu)[A-Z]\w+", libraries["c10_cuda"].read_bytes())}
    Path(folder, "rest.c").write_text(
        "".join(f"__attribute__((weak)) long {name}() {{ return 0; }}\n" for name in wanted)
    )
    double = f"{folder}/libcuda.so.1"
    include = [f"-I{headers}/include", *(f"-I{path}" for path in headers.glob("targets/*/include"))]
    subprocess.check_call(
        ["gcc", "-shared", "-fPIC", "-w", *include, str(HERE / "nogpu.c"), f"{folder}/rest.c", "-o", double]
    )
    os.symlink(double, f"{folder}/libnvidia-ml.so.1")
    return double


def trace(headers: Path, prefix: Path, text: str) -> None:
    version_file = next(prefix.glob("lib/python3.*/site-packages/torch/version.py"))
    version = re.findall(r"\d+\.\d+\.\d+", version_file.read_text())[0]
    with tempfile.TemporaryDirectory() as folder:
        env = {"LD_PRELOAD": build(headers, prefix, folder), "LD_LIBRARY_PATH": folder, "TORCH_CPP_LOG_LEVEL": "ERROR"}
        for target in TARGETS.get(version, []):
            cudnn, capability, *legacy = target.split("_")
            api = {"TORCH_CUDNN_V8_API_DISABLED": "1"} if legacy else {}
            command = [str(prefix / "bin/python"), str(HERE / "record.py"), capability, cudnn]
            answers = subprocess.check_output(command, input=text.encode(), env={**env, **api})
            (HERE / f"{version}_{target}.txt").write_bytes(answers)
        for name in ("churn", "operators") if version == "2.10.0" else ():
            command = [str(prefix / "bin/python"), str(HERE / f"{name}.py")]
            (HERE / f"{name}.txt").write_bytes(subprocess.check_output(command, env=env))
        if (prefix / "pyvenv.cfg").exists():
            command = [str(prefix / "bin/python"), str(HERE / "release.py")]
            (HERE / "wheels" / f"{version}.txt").write_bytes(subprocess.check_output(command, env=env))


def main() -> None:
    text = "".join(case + "\n" for case in cases())
    (HERE / "cases.txt").write_text(text)
    for prefix in sys.argv[2:]:
        trace(Path(sys.argv[1]), Path(prefix).absolute(), text)


if __name__ == "__main__":
    main()
