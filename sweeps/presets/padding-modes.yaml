name: padding-modes
description: What each padding mode's copy adds to a training step
axes:
  device: a100-80gb
  torch: 2.10
  pass: train
  padding_mode: [zeros, reflect, replicate, circular]
  batch: 1..32:pow2
  in_channels: 64
  out_channels: 64
  size: 16x128x320
  kernel: 3
  padding: 1
