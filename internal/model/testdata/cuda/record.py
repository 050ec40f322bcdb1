"""Rewrites a .txt file here from a CUDA build of PyTorch, run with no GPU under internal/torch's stand-in driver.

    python3 record.py HEADERS PREFIX

The arguments are those of internal/torch/testdata/traces/regenerate.py. The GPU is an A100, and
cuDNN asks for no workspace.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE / "../../../torch/testdata/traces"))

from regenerate import build  # noqa: E402

START = """
import ctypes, runpy, sys
for name, value in dict(capacity=1 << 40, capability=800, cudnn_version=91002, plan_count=1).items():
    ctypes.c_int64.in_dll(ctypes.CDLL(None), name).value = value
runpy.run_path(sys.argv[1], run_name="__main__")
"""

headers, prefix = Path(sys.argv[1]), Path(sys.argv[2]).absolute()
version_file = next(prefix.glob("lib/python3.*/site-packages/torch/version.py"))
version = re.findall(r"\d+\.\d+\.\d+", version_file.read_text())[0]
with tempfile.TemporaryDirectory() as folder:
    include = [f"-I{path}" for path in headers.glob("targets/*/include")]
    subprocess.check_call(["gcc", "-shared", "-fPIC", *include, HERE / "sizes.c", "-o", f"{folder}/sizes.so"])
    env = {"LD_PRELOAD": f"{folder}/sizes.so {build(headers, prefix, folder)}", "LD_LIBRARY_PATH": folder}
    output = subprocess.check_output([prefix / "bin/python", "-c", START, HERE / "layers.py"], env=env)
(HERE / f"{version}.txt").write_bytes(output)
