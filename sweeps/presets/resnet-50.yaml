# The distinct convolutions of torchvision.models.resnet50 (torchvision 0.25) on 224x224 images, in order.
name: resnet-50
description: The layers of ResNet-50, training on a batch of 256 images
axes:
  device: a100-80gb
  torch: 2.10
  dtype: fp16
  pass: train
  batch: 256
  dims: 2
  bias: false
cases:
  - {in_channels: 3, out_channels: 64, size: 224, kernel: 7, stride: 2, padding: 3}
  - {in_channels: 64, out_channels: 64, size: 56, kernel: 1}
  - {in_channels: 64, out_channels: 64, size: 56, kernel: 3, padding: 1}
  - {in_channels: 64, out_channels: 256, size: 56, kernel: 1}
  - {in_channels: 256, out_channels: 64, size: 56, kernel: 1}
  - {in_channels: 256, out_channels: 128, size: 56, kernel: 1}
  - {in_channels: 128, out_channels: 128, size: 56, kernel: 3, stride: 2, padding: 1}
  - {in_channels: 128, out_channels: 512, size: 28, kernel: 1}
  - {in_channels: 256, out_channels: 512, size: 56, kernel: 1, stride: 2}
  - {in_channels: 512, out_channels: 128, size: 28, kernel: 1}
  - {in_channels: 128, out_channels: 128, size: 28, kernel: 3, padding: 1}
  - {in_channels: 512, out_channels: 256, size: 28, kernel: 1}
  - {in_channels: 256, out_channels: 256, size: 28, kernel: 3, stride: 2, padding: 1}
  - {in_channels: 256, out_channels: 1024, size: 14, kernel: 1}
  - {in_channels: 512, out_channels: 1024, size: 28, kernel: 1, stride: 2}
  - {in_channels: 1024, out_channels: 256, size: 14, kernel: 1}
  - {in_channels: 256, out_channels: 256, size: 14, kernel: 3, padding: 1}
  - {in_channels: 1024, out_channels: 512, size: 14, kernel: 1}
  - {in_channels: 512, out_channels: 512, size: 14, kernel: 3, stride: 2, padding: 1}
  - {in_channels: 512, out_channels: 2048, size: 7, kernel: 1}
  - {in_channels: 1024, out_channels: 2048, size: 14, kernel: 1, stride: 2}
  - {in_channels: 2048, out_channels: 512, size: 7, kernel: 1}
  - {in_channels: 512, out_channels: 512, size: 7, kernel: 3, padding: 1}
