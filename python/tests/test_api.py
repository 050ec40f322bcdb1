"""The installed package, with a real PyTorch. Classes here are in __main__, as a notebook's are."""

import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import unittest
import warnings
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn

import convcliff

GIB = 2**30
UNET = {"out_channels": 32, "size": (370, 370, 250), "kernel": 3, "padding": 1, "dtype": torch.float16, "torch": "1.13"}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.again = nn.Conv2d(3, 64, 3, padding=1), nn.Conv2d(64, 64, 3, padding=1)
        self.norm, self.tied = nn.BatchNorm2d(64), nn.Conv2d(64, 64, 3, padding=1)
        self.tied.weight = self.again.weight
        self.first.requires_grad_(False)
        self.register_buffer("turns", torch.tensor(2))

    def forward(self, x):
        x = self.first(x)
        for _ in range(int(self.turns)):
            x = self.norm(self.again(x))
        return self.tied(x)


class Causal(nn.Conv3d):
    def forward(self, x):
        return super().forward(F.pad(x, (1, 1, 1, 1, 2, 0)))


def loss(output, target):
    return F.cross_entropy(output, target)


def command(*args):
    return subprocess.run(["convcliff", *args], check=True, capture_output=True, text=True).stdout


def state(net):
    weights = {name: value.tolist() for name, value in net.state_dict().items()}
    process = torch.get_rng_state().tolist(), dict(os.environ), list(sys.path), F.conv2d, torch.cuda.is_available()
    return weights, [module.training for module in net.modules()], [p.grad for p in net.parameters()], process


class Live(unittest.TestCase):
    def test_a_model_is_traced_as_from_a_file_and_left_as_it_was(self):
        net, x, target = Net().eval(), torch.randn(2, 3, 64, 64), torch.zeros(2, 64, 64, dtype=torch.int64)
        before = state(net)
        report = convcliff.model(net, x, train=True, amp=torch.float16, loss=loss, target=target, device="a100-40gb")
        self.assertEqual(state(net), before)
        flags = f"--input 2x3x64x64 --train --amp fp16 --target 2x64x64:int64 --device a100-40gb --loss {__file__}:loss"
        from_file = json.loads(command("model", f"{__file__}:Net", *flags.split(), "--json"))
        for key in ("peak_bytes", "at_peak", "layers", "target"):
            self.assertEqual(report[key], from_file[key], key)
        self.assertIs(report.fits, True)
        self.assertIn("no layer changed", str(convcliff.compare(report, report)))
        self.assertEqual(report.target.device, "a100-40gb")
        self.assertRegex(str(report), r"(?s)^Fits: .*\nlive_module:Net: 2x3x64x64")
        self.assertIn("data:image/svg+xml", report._repr_html_())

    def test_a_function_of_a_module_with_no_weights_yet_meets_the_guard_that_is_on(self):
        layer = nn.Conv3d(64, 32, 3, padding=1, device="meta", dtype=torch.float16)
        with convcliff.guard():
            report = convcliff.model(lambda x: layer(x), (1, 64, 370, 370, 250), torch="1.13", memory=16 * GIB)
        self.assertIsNone(report.oom)
        self.assertIn("runs in 10 slabs", report.log)

    def test_a_rehearsal_in_another_python_needs_no_compiler_and_meets_the_guard(self):
        layer, x = Causal(64, 32, 3, device="meta").half(), (1, 64, 370, 370, 250)
        cache = self.enterContext(tempfile.TemporaryDirectory())  # An old one would hold the compiled stand-in.
        with mock.patch.dict(os.environ, CONVCLIFF_CACHE=cache), convcliff.guard():
            report = convcliff.model(layer, x, runner="torch", python=os.environ["CUDA_PYTHON"], device="l4")
        self.assertEqual((report.evidence, report.fits), ("rehearsed", True))
        self.assertIn("runs in 10 slabs", report.log)

    def test_fit_takes_a_model_or_a_layer(self):
        answer = convcliff.fit(Net(), (1, 3, 2048, 2048), vary="batch", memory="8GiB")
        self.assertEqual((answer.value, answer.record.oom, answer.failure_record.fits), (2, None, False))
        layer = nn.Conv3d(64, 32, 3, padding=1).half()
        self.assertEqual(convcliff.fit(layer, (1, 64, 370, 370, 250), vary="in_channels", torch="1.13").value, 62)

    def test_explain_reads_the_layer_the_input_and_the_settings(self):
        layer = nn.ConvTranspose2d(4, 8, 3, 2, 1, 1, bias=False).double()
        x = torch.empty(2, 4, 9, 7, dtype=torch.float64).to(memory_format=torch.channels_last)
        with torch.backends.cudnn.flags(enabled=False, deterministic=True):
            record = convcliff.explain(layer, x, pass_="train").record
        want = {"size": [9, 7], "output_padding": [1, 1], "bias": False, "dtype": "fp64", "layout": "channels_last"}
        want.update({"pass": "train", "deterministic": True, "transposed": True})
        self.assertEqual({key: record.case[key] for key in want}, want)
        self.assertEqual(record.target.cudnn, "off")

    def test_explain_sees_the_padding_that_a_subclass_adds(self):
        with convcliff.guard():
            answer = convcliff.explain(Causal(96, 96, 3).bfloat16(), (1, 96, 4, 720, 1280), torch="2.9.1")
        self.assertEqual((answer.record.case.size, answer.record.case.dtype), ([6, 722, 1282], "bf16"))
        self.assertIn("guard", [remedy.kind for remedy in answer.remedies])
        self.assertIn("data:image/svg+xml", answer._repr_html_())


class Commands(unittest.TestCase):
    def test_importing_it_imports_no_pytorch(self):
        subprocess.run([sys.executable, "-c", "import sys, convcliff; assert 'torch' not in sys.modules"], check=True)

    def test_the_main_job_needs_no_compiler(self):
        self.assertEqual([name for name in ("go", "cc", "gcc") if shutil.which(name)], [])
        self.assertIn("110.16 GiB", command("sweep", "channel-cliff"))

    def test_a_sweep(self):
        records = convcliff.sweep(in_channels=range(61, 65), batch=[1, 2], **UNET)
        self.assertEqual(len(records), 8)
        self.assertIn(("62", "63"), [(str(cliff["from"]), str(cliff.to)) for cliff in records.cliffs])
        table = records.to_pandas()
        self.assertEqual(list(table.peak_bytes), [record.peak_bytes for record in records])
        self.assertEqual(set(table.torch), {"1.13.1"})
        self.assertEqual(str(records).count("legacy API"), 1)
        with tempfile.TemporaryDirectory() as folder:
            records.plot(f"{folder}/chart.svg", title="Ours")
            with open(f"{folder}/chart.svg") as chart:
                self.assertIn("Ours", chart.read())

    def test_a_long_table_whose_last_rows_have_a_rule(self):
        records = convcliff.sweep(in_channels=[1, 64], **UNET)
        first, last = records
        records[:] = [{**first, "sweep": None, "case": {**first.case, "batch": n}} for n in range(1, 20_000)] + [last]
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            self.assertEqual(records.to_pandas().rule.count(), 1)

    def test_a_comparison_passes_over_small_changes(self):
        old, new = (convcliff.sweep(in_channels=8, **UNET, cudnn="off") for _ in range(2))
        new[0]["peak_bytes"] += 13 * 2**20
        self.assertEqual([change.metric for change in convcliff.compare(old, new).regressions], ["peak_bytes"])
        with self.assertRaisesRegex(convcliff.Error, "Gate: failed"):
            convcliff.compare(old, new, fail_over=0)
        passed = convcliff.compare(old, new, fail_over=0, min_change="64MiB")
        self.assertEqual((passed.regressions, passed.gate.passed), ([], True))

    def test_a_result_prints_as_the_report(self):
        answer = convcliff.fit("Conv1d(8, 8, 3)", [1, 8, 4096], vary="batch", memory=GIB, cudnn="none", torch="2.9")
        flags = ["--input", "1x8x4096", "--vary", "batch", "--memory", "1GiB", "--cudnn", "none", "--torch", "2.9"]
        self.assertTrue(str(answer).startswith(command("fit", "Conv1d(8, 8, 3)", *flags).rstrip()), answer)
        with self.assertRaisesRegex(AttributeError, "has no valeu; it has .*value"):
            _ = answer.valeu

    def test_an_exception_is_matched_and_text_stays_text(self):
        error = RuntimeError("CUDA out of memory. Tried to allocate 110.16 GiB")
        self.assertEqual(convcliff.explain(in_channels=64, **UNET, oom=error).match.name, "column buffer")
        self.assertIn("110.16 GiB", convcliff.explain(oom=error)._repr_html_())
        self.assertNotIn("<script>", convcliff.Result(convcliff.Data(), "<script>")._repr_html_())

    def test_errors_have_the_commands_message(self):
        locked = nn.Linear(1, 1)
        locked.lock = threading.Lock()
        for call, kind, message in (
            (lambda: convcliff.sweep(in_chanels=8), "usage", "did you mean --in-channels"),
            (lambda: convcliff.explain(in_channels=8, **UNET, device="a1000000"), "bad_input", "^--device: "),
            (lambda: convcliff.model(["missing.py"]), "bad_input", "missing.py"),
            (lambda: convcliff.model(locked, (1, 1)), "bad_input", "Linear cannot be copied.*lock"),
        ):
            with self.assertRaisesRegex(convcliff.BadInput, message) as caught:
                call()
            self.assertEqual((caught.exception.kind, caught.exception.exit_code), (kind, 2))
        with self.assertRaisesRegex(TypeError, "an input must be a shape"):
            convcliff.model(Net(), 0.5)


if __name__ == "__main__":
    logging.getLogger("convcliff").setLevel(logging.ERROR)
    unittest.main()
