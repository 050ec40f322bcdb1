# Patch embeddings in 3D: a convolution whose stride is its kernel. The batch sizes are our choice.
name: vit-patch-3d
description: The 3D patch embeddings of three vision transformers, in training
axes:
  device: a100-80gb
  torch: 2.10
  dtype: bf16
  pass: train
cases:
  # UNETR on a 96³ scan. Source: UNETR and PatchEmbeddingBlock in MONAI 1.5.
  - {batch: 8, in_channels: 1, out_channels: 768, size: 96, kernel: 16, stride: 16}
  # VideoMAE's base model on 16 frames. Source: VideoMAEConfig's defaults in huggingface/transformers.
  - {batch: 32, in_channels: 3, out_channels: 768, size: 16x224x224, kernel: 2x16x16, stride: 2x16x16}
  # Qwen2-VL, which makes each patch a sample: 4,096 of them for one 896x896 image.
  # Source: PatchEmbed and Qwen2VLVisionConfig's defaults in huggingface/transformers.
  - {batch: 4096, in_channels: 3, out_channels: 1280, size: 2x14x14, kernel: 2x14x14, stride: 2x14x14, bias: false}
