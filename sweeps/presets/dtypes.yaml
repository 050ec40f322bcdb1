name: dtypes
description: The 3D U-Net layer in each element type
axes:
  device: a100-80gb
  torch: 2.10
  dtype: [fp16, bf16, fp32, fp64]
  in_channels: 32..72:2
  out_channels: 32
  size: 370x370x250
  kernel: 3
  padding: 1
