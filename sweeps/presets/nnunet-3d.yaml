# The distinct convolutions of nnU-Net's default 3D network (PlainConvUNet) for a 128³ patch,
# with one input channel and two classes. Sources: the planner's defaults in MIC-DKFZ/nnUNet,
# nnunetv2/experiment_planning/experiment_planners/default_experiment_planner.py (32 features,
# doubling to at most 320, down to an edge of 4; batch 2), and MIC-DKFZ/dynamic-network-architectures,
# dynamic_network_architectures/building_blocks/unet_decoder.py.
name: nnunet-3d
description: The layers of nnU-Net's default 3D network, training on a 128³ patch
axes:
  device: a100-80gb
  torch: 2.10
  dtype: fp16
  pass: train
  batch: 2
  kernel: 3
  padding: 1
cases:
  # The encoder. Each stage but the first opens with a stride of 2.
  - {in_channels: 1, out_channels: 32, size: 128}
  - {in_channels: 32, out_channels: 32, size: 128}
  - {in_channels: 32, out_channels: 64, size: 128, stride: 2}
  - {in_channels: 64, out_channels: 64, size: 64}
  - {in_channels: 64, out_channels: 128, size: 64, stride: 2}
  - {in_channels: 128, out_channels: 128, size: 32}
  - {in_channels: 128, out_channels: 256, size: 32, stride: 2}
  - {in_channels: 256, out_channels: 256, size: 16}
  - {in_channels: 256, out_channels: 320, size: 16, stride: 2}
  - {in_channels: 320, out_channels: 320, size: 8}
  - {in_channels: 320, out_channels: 320, size: 8, stride: 2}
  - {in_channels: 320, out_channels: 320, size: 4}
  # The decoder. Each stage upsamples, and convolves that joined to the skip; its second layer is as the encoder's.
  - {in_channels: 320, out_channels: 320, size: 4, kernel: 2, stride: 2, padding: 0, transposed: true}
  - {in_channels: 640, out_channels: 320, size: 8}
  - {in_channels: 320, out_channels: 256, size: 8, kernel: 2, stride: 2, padding: 0, transposed: true}
  - {in_channels: 512, out_channels: 256, size: 16}
  - {in_channels: 256, out_channels: 128, size: 16, kernel: 2, stride: 2, padding: 0, transposed: true}
  - {in_channels: 256, out_channels: 128, size: 32}
  - {in_channels: 128, out_channels: 64, size: 32, kernel: 2, stride: 2, padding: 0, transposed: true}
  - {in_channels: 128, out_channels: 64, size: 64}
  - {in_channels: 64, out_channels: 32, size: 64, kernel: 2, stride: 2, padding: 0, transposed: true}
  - {in_channels: 64, out_channels: 32, size: 128}
  # The head at full size. The smaller heads of deep supervision are left out.
  - {in_channels: 32, out_channels: 2, size: 128, kernel: 1, padding: 0}
