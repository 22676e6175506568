"""The reference GRU in plain PyTorch, which uses cuDNN on a GPU. It prints its tokens a second.

torch_peer.py DEVICE DTYPE WIDTH VOCABULARY SENTENCES LENGTH STEPS
"""

import sys
import time

import torch
from torch import nn
from torch.nn import functional


class Model(nn.Module):
    def __init__(self, width: int, vocabulary: int) -> None:
        super().__init__()
        half = width // 2
        self.source, self.target = nn.Embedding(vocabulary, half), nn.Embedding(vocabulary, half)
        self.encoder, self.decoder = nn.GRU(half, half, bidirectional=True), nn.GRU(half, width)
        self.keys = nn.Linear(width, width, bias=False)
        self.combine = nn.Linear(2 * width, width, bias=False)
        self.head, self.dropout = nn.Linear(width, vocabulary), nn.Dropout(0.2)

    def forward(self, source: torch.Tensor, previous: torch.Tensor) -> torch.Tensor:
        states, final = self.encoder(self.dropout(self.source(source)))
        h, _ = self.decoder(self.dropout(self.target(previous)), torch.cat([*final], -1)[None])
        heads = (x.transpose(0, 1)[:, None] for x in (h, self.keys(states), states))
        context = functional.scaled_dot_product_attention(*heads)[:, 0].transpose(0, 1)
        return self.head(self.dropout(self.combine(torch.cat([context, h], -1)).tanh()))


def speed(device: str, dtype: str, *sizes: int) -> float:
    width, vocabulary, sentences, length, steps = sizes
    # All in one type: under autocast, cuDNN's GRU would run in float16.
    # PyTorch lays out a GRU's weights for cuDNN only if their type is in this set.
    torch.backends.cudnn.CUDNN_TENSOR_DTYPES.add(torch.bfloat16)
    model = Model(width, vocabulary).to(device, getattr(torch, dtype))
    optimizer = torch.optim.Adam(model.parameters(), 0.002, fused=True)
    source, target = torch.randint(vocabulary, (2, length, sentences), device=device)

    def run(count: int) -> float:
        started = time.perf_counter()
        for _ in range(count):
            logits = model(source, target.roll(1, 0)).flatten(0, 1)
            loss = functional.cross_entropy(logits, target.flatten(), label_smoothing=0.1)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 2.0)
            optimizer.step()
            optimizer.zero_grad()
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - started

    run(2)
    return steps * target.numel() / run(steps)


if __name__ == "__main__":
    print(speed(*sys.argv[1:3], *map(int, sys.argv[3:])))
