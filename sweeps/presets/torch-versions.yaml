name: torch-versions
description: The 3D U-Net layer on both sides of its cliff, under each PyTorch release
axes:
  device: a100-80gb
  torch: [1.13, 2.0, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6, 2.7, 2.8, 2.9.0, 2.9.1, 2.10, 2.11, 2.12, 2.13, 2.14, 2.15, 2.16]
  dtype: fp16
  in_channels: [62, 64]
  out_channels: 32
  size: 370x370x250
  kernel: 3
  padding: 1
