"""A training script with what only real PyTorch gets right, and what not even a rehearsal can know."""

import os

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch  # noqa: E402
from torch import nn  # noqa: E402


class Looped(nn.Sequential):
    def forward(self, x):
        for layer in self:
            x = layer(x)
        return x


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.Conv2d(16, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU())
        self.compiled = torch.compile(Looped(nn.Conv2d(64, 64, 1), nn.GELU()), backend="eager", fullgraph=True)
        self.lstm = nn.LSTM(64, 64, batch_first=True)

    def forward(self, x):
        tokens = self.compiled(self.block(x)).mean(3).transpose(1, 2).contiguous()
        heads = self.lstm(tokens)[0][:, None]
        return nn.functional.scaled_dot_product_attention(heads, heads, heads)


net = Net().cuda()
optimizer = torch.optim.SGD(net.parameters(), 0.1)
kept = []
try:
    torch.empty(2**40, device="cuda")
except torch.OutOfMemoryError:
    print("caught")
for _ in range(4):
    y = net(torch.randn(8, 16, 128, 128, device="cuda"))
    kept.append(y * 2)  # The leak.
    torch.tensor([7, 7, 7, 7], device="cuda")  # Its block is free for the next count, which must not read as 7.
    print("selected", y[y > 0].numel())
    y.sum().backward()
    optimizer.step()
    torch.save(net.state_dict(), "rehearsed.pt")
    print("peak", torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())
