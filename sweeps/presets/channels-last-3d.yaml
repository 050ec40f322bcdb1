# The first stages of a 3D U-Net at inference, with PyTorch's defaults for fp32, which allow TF32.
# The shapes are our choice: on the A100, cuDNN 9.19 to 9.28 ask for more workspace for several of them.
name: channels-last-3d
description: Wide fp32 3D layers in channels-last, whose workspaces move between cuDNN releases
axes:
  device: a100-80gb
  torch: 2.10
  dtype: fp32
  layout: channels_last
  batch: 2
  in_channels: [32, 64, 128]
  out_channels: [32, 64, 128]
  size: 128
  kernel: 3
  padding: 1
