name: depth-cliff
description: The same cliff along the depth, as reported in pytorch/pytorch issue 95024
axes:
  device: a100-80gb
  torch: [1.13, 2.10]
  dtype: fp16
  in_channels: 64
  out_channels: 32
  size: 350..370x370x251
  kernel: 3
  padding: 1
