# The distinct convolutions of Wan 2.1's VAE decoder, as it turns one latent frame (16x90x160) into four
# frames of 720x1280. Source: Decoder3d and _video_vae in Wan-Video/Wan2.1, wan/modules/vae.py.
# Its causal layers pad beforehand, with two cached frames and a border of 1, so their sizes here are the padded ones.
name: video-vae
description: The layers of a video VAE decoder (Wan 2.1) at 720p
axes:
  device: a100-80gb
  torch: 2.10
  dtype: bf16
  kernel: 3
cases:
  # One frame at 90x160, with the attention's two projections.
  - {in_channels: 16, out_channels: 384, size: 3x92x162}
  - {in_channels: 384, out_channels: 384, size: 3x92x162}
  - {in_channels: 384, out_channels: 1152, size: 90x160, kernel: 1}
  - {in_channels: 384, out_channels: 384, size: 90x160, kernel: 1}
  - {in_channels: 384, out_channels: 768, size: 3x90x160, kernel: 3x1x1}
  # Two frames at 180x320. The upsamplers are 2D, with the frames as the batch.
  - {in_channels: 384, out_channels: 192, size: 180x320, padding: 1, batch: 2}
  - {in_channels: 192, out_channels: 384, size: 2x180x320, kernel: 1}
  - {in_channels: 192, out_channels: 384, size: 4x182x322}
  - {in_channels: 384, out_channels: 384, size: 4x182x322}
  - {in_channels: 384, out_channels: 768, size: 4x180x320, kernel: 3x1x1}
  # Four frames at 360x640.
  - {in_channels: 384, out_channels: 192, size: 360x640, padding: 1, batch: 4}
  - {in_channels: 192, out_channels: 192, size: 6x362x642}
  # Four frames at 720x1280.
  - {in_channels: 192, out_channels: 96, size: 720x1280, padding: 1, batch: 4}
  - {in_channels: 96, out_channels: 96, size: 6x722x1282}
  - {in_channels: 96, out_channels: 3, size: 6x722x1282}
