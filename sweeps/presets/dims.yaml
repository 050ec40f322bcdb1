name: dims
description: 2²⁴ positions as a line, a square and a cube, as the channels grow past 2³¹ elements
axes:
  device: a100-80gb
  torch: 2.10
  dtype: fp16
  in_channels: 16..160:16
  out_channels: 64
  kernel: 3
  padding: 1
cases:
  - {dims: 1, size: 16777216}
  - {dims: 2, size: 4096}
  - {dims: 3, size: 256}
