"""Run the runner's CUDA-only lines with no GPU.

Tensors stay on the CPU. Each torch.cuda function is replaced by a mock with the real one's signature, so a
name or an argument that this release lacks is an error.
"""

import sys
import types
import unittest
from unittest import mock

import torch

sys.path[:0] = ["../../../python"]
from convcliff_worker.layer import devices, server  # noqa: E402

GIB = 1 << 30
CASE = dict(batch=1, in_channels=2, out_channels=3, groups=1, dims=2, size=[6, 6], kernel=[3, 3], stride=[1, 1])
CASE.update(padding=[0, 0], dilation=[1, 1], output_padding=[0, 0], padding_same=False, padding_mode="zeros")
CASE.update(dtype="fp32", layout="contiguous", bias=True, tf32=False, transposed=False, deterministic=True)
CASE.update({"benchmark": True, "pass": "train"})
MEMORY = dict(case=CASE, output_size=[4, 4], padding_after=[0, 0], limit_bytes=20 * GIB)
TIME = dict(least_samples=10, least_ms=500, noise=0.005, limit_ms=60000, most_samples=1000)


class CudaTest(unittest.TestCase):
    def setUp(self):
        self.calls = mock.Mock()
        card = types.SimpleNamespace(name="Card", major=8, minor=6, total_memory=80 * GIB)
        answers = dict(device_count=2, get_device_properties=card, mem_get_info=(70 * GIB, 80 * GIB))
        answers.update(memory_allocated=0, memory_reserved=GIB, max_memory_allocated=5, max_memory_reserved=7)
        answers.update(memory_stats={"num_ooms": 0}, stream=mock.MagicMock())
        plain = "init set_device synchronize empty_cache reset_peak_memory_stats reset_accumulated_memory_stats"
        for name in [*answers, *plain.split(), "set_per_process_memory_fraction", "_sleep"]:
            self.calls.attach_mock(self.patch(torch.cuda, name, autospec=True, return_value=answers.get(name)), name)
        event = mock.create_autospec(torch.cuda.Event, instance=True)
        event.elapsed_time.return_value = 12.5
        self.calls.attach_mock(event, "event")
        self.patch(torch.cuda, "Event", new=lambda enable_timing: event)
        self.patch(torch.cuda, "Stream")
        self.patch(torch.version, "cuda", new="12.8")
        self.patch(torch, "manual_seed", autospec=True)
        self.runner = server.Runner()
        self.hello = self.runner.hello({"device": "cuda:1", "rehearsal": False})
        self.device = self.runner.device
        self.device.name = "cpu"

    def patch(self, owner, name, **how):
        patcher = mock.patch.object(owner, name, **how)
        self.addCleanup(patcher.stop)
        return patcher.start()

    def order(self, *names):
        return [call[0] for call in self.calls.mock_calls if call[0] in names]

    def test_a_case(self):
        self.assertEqual((self.hello["gpu"], self.hello["total_bytes"]), ("Card", 80 * GIB))
        self.runner.reset(MEMORY)
        answer = self.runner.memory(MEMORY)
        self.assertEqual((answer["status"], answer["trial_peak_bytes"], answer["reserved_bytes"]), ("ok", 5, 7))
        cudnn = torch.backends.cudnn
        self.assertEqual((cudnn.benchmark, cudnn.deterministic, cudnn.allow_tf32), (True, True, False))
        torch.cuda.set_per_process_memory_fraction.assert_called_once_with(0.25, 1)
        fresh = ["empty_cache", "reset_peak_memory_stats", "max_memory_allocated"]
        self.assertEqual(self.order(*fresh), fresh * 2)

        answer = self.runner.time(TIME)
        self.assertEqual(answer, {"samples_ms": [25.0] * 20, "stopped": "noise", "cold_cache": True})
        span = ["_sleep", "event.record", "event.record", "event.synchronize", "event.elapsed_time"]
        self.assertEqual(self.order(*span), span * 2 * 21)

    def test_kernels_are_those_on_the_card(self):
        self.runner.memory(MEMORY)
        on = torch.autograd.DeviceType
        make = torch.autograd.profiler_util.FunctionEvent
        events = [
            make(id=1, name=name, thread=0, start_us=0, end_us=end, device_type=device)
            for name, end, device in [("short", 500, on.CUDA), ("aten::conv2d", 9000, on.CPU), ("long", 1000, on.CUDA)]
        ]
        profile = self.patch(torch.profiler, "profile", autospec=True)
        trace = profile.return_value.__enter__.return_value = profile.return_value
        trace.events.return_value = events
        self.assertEqual(self.runner.kernels({})["kernels"], [{"name": "long", "ms": 2}, {"name": "short", "ms": 1}])

    def test_no_room_to_clear_the_cache(self):
        torch.cuda.mem_get_info.return_value = (100 << 20, 80 * GIB)
        self.assertFalse(self.device.prepare_timing())

    def test_leftovers_ask_for_a_new_process(self):
        self.assertEqual(self.runner.reset(MEMORY), {"leftovers": True})
        torch.cuda.memory_reserved.return_value = 0
        self.assertEqual(self.runner.reset(MEMORY), {"leftovers": False})

    def test_no_such_card(self):
        with self.assertRaisesRegex(RuntimeError, "there is no cuda:2: PyTorch sees 2"):
            devices.Cuda("cuda:2", False)

    def status_of(self, message):
        self.device.name = "cuda:1"
        answer = server.status_of(RuntimeError(message), self.device)
        return answer["status"], answer.get("failure")

    def test_errors(self):
        rounded = {"requested_bytes": round(110.16 * GIB), "allocated_bytes": round(6.12 * GIB), "exact": False}
        old = "CUDA out of memory. Tried to allocate 110.16 GiB (GPU 0; 79.21 GiB total capacity; 6.12 GiB already"
        new = "CUDA out of memory. Tried to allocate 110.16 GiB. GPU 0 has 1 GiB. Of the allocated memory 6.12 GiB is"
        no_plan = "GET was unable to find an engine to execute this computation"
        self.assertEqual(self.status_of(old + " allocated; 72.55 GiB free)"), ("oom", rounded))
        self.assertEqual(self.status_of(new), ("oom", rounded))
        self.assertEqual(self.status_of("CUDA error: out of memory"), ("oom", None))
        self.assertEqual(self.status_of(no_plan), ("unsupported", None))
        self.assertEqual(self.status_of("CUDA error: invalid configuration argument"), ("unsupported", None))
        self.assertEqual(self.status_of("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), ("crashed", None))

        self.device.refused(1, 118281600000, 0, 0)
        torch.cuda.memory_stats.return_value = {"num_ooms": 3}
        exact = {"requested_bytes": 118281600000, "allocated_bytes": 0, "exact": True}
        self.assertEqual(self.status_of(new), ("oom", exact))
        self.assertEqual(self.status_of(no_plan), ("oom", exact))

        torch.cuda.synchronize.side_effect = RuntimeError("CUDA error: an illegal memory access was encountered")
        self.assertEqual(self.status_of(no_plan), ("crashed", None))


unittest.main()
