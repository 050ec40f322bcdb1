"""Models that take keywords and lists, as those of transformers and torchvision do."""

import unittest

import torch
import torch.nn.functional as F
from torch import nn

import convcliff

FAST = {"cudnn": "none", "torch": "none"}


class Speech(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(80, 1000)

    def forward(self, mask=None, *, input_features, labels):
        assert mask is None and int(labels.max()) == 7
        logits = self.head(input_features)
        return {"loss": F.cross_entropy(logits.flatten(0, 1), labels.flatten()), "logits": logits}


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 64, 1)

    def forward(self, images, targets):
        assert isinstance(images, list) and len(images) == len(targets)
        assert all(bool((target["boxes"][:, 2] > target["boxes"][:, 0]).all()) for target in targets)
        return self.conv(torch.stack([image[:, :512] for image in images]))


class Arguments(unittest.TestCase):
    def test_keywords_are_inputs_and_the_models_own_loss_is_trained(self):
        x, y = torch.randn(4, 3000, 80), torch.full((4, 3000), 7)
        report = convcliff.model(Speech(), input_features=x, labels=y, train=True, **FAST)
        self.assertEqual(report.at_peak.inputs, 4 * x.numel() + 8 * y.numel())

    def test_a_list_of_images_is_a_batch(self):
        targets = [{"boxes": torch.tensor([[0.0, 0, 9, 9]])}] * 2
        images = [torch.rand(3, 512, 512), torch.rand(3, 600, 512)]
        report = convcliff.model(Detector(), images, targets, **FAST)
        self.assertEqual(report.at_peak.activations, 2 * (3 + 64) * 512 * 512 * 4)
        answer = convcliff.fit(Detector(), images[:1] * 2, targets=targets, vary="batch", memory="8GiB", **FAST)
        self.assertEqual(int(answer.value), (15 << 29) // ((3 + 3 + 64) * 512 * 512 * 4))  # Less the CUDA context.

    def test_a_named_model_takes_no_keywords(self):
        with self.assertRaisesRegex(TypeError, "give the module itself"):
            convcliff.model("net.py:Net", labels=torch.zeros(2))


if __name__ == "__main__":
    unittest.main()
