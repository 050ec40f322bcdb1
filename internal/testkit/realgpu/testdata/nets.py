"""The networks of small-cnn.csv and classifiers.csv, written from their sources' descriptions."""

import torch
from torch import nn

# Input channels, output channels, kernel and stride.
CONVOLUTIONS = [(3, 32, 7, 2), (32, 64, 5, 1), (64, 128, 3, 2), (128, 256, 1, 1), (256, 256, 3, 2), (256, 512, 1, 1)]

# The name of each classifier's architecture in transformers, and how its configuration differs from the default.
CLASSIFIERS = {
    "resnet-18": ("ResNet", {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}),
    "resnet-50": ("ResNet", {}),
    "mobilenet-v2": ("MobileNetV2", {"num_labels": 1001}),
    "convnext-tiny": ("ConvNext", {}),
    "efficientnet-b0": (
        "EfficientNet",
        {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280, "image_size": 224},
    ),
}


def small_cnn(batch_norm=False):
    torch.backends.cudnn.allow_tf32 = False
    layers = []
    for inputs, outputs, kernel, stride in CONVOLUTIONS:
        layers.append(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False))
        if batch_norm:
            layers.append(nn.BatchNorm2d(outputs))
        layers.append(nn.ReLU(True))
        if inputs == 3:
            layers.append(nn.MaxPool2d(3, 2, 1))
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 256), nn.ReLU(True), nn.Linear(256, 100)]
    return nn.Sequential(*layers, *head)


def classifier(name):
    import transformers

    torch.backends.cudnn.allow_tf32 = False
    architecture, settings = CLASSIFIERS[name]
    config = getattr(transformers, architecture + "Config")(**{"num_labels": 1000, **settings})
    return getattr(transformers, architecture + "ForImageClassification")(config)
