"""Print each request (+BYTES) and free (-BYTES) of the backward pass of circular padding, on the CPU."""

import torch

x = torch.empty(2, 3, 9, 10, 11, requires_grad=True)
with torch.profiler.profile(profile_memory=True) as profile:
    padded = torch.nn.functional.pad(x, (0, 1, 1, 2, 1, 1), mode="circular")
    (padded * 2).backward(torch.empty_like(padded))
sizes = [event.nbytes() for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
print(*(f"{size:+}" for size in sizes if abs(size) > 8))
