name: channel-cliff
description: A 3D U-Net layer whose input passes 2³¹ elements at 63 channels, under PyTorch 1.13 and 2.10
axes:
  device: a100-80gb
  torch: [1.13, 2.10]
  dtype: fp16
  in_channels: 32..72
  out_channels: 32
  size: 370x370x250
  kernel: 3
  padding: 1
