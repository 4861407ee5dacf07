"""The time of PatchCore's arithmetic on OpenVINO, in float and in int8: WideResNet-50 to stride 16 at 256², and the
search among 2,000 stored patches. Weights are random, which does not change the time.

It needs torch, openvino and nncf, in an environment of its own.
"""

import json
import time

import nncf
import numpy as np
import openvino
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        width = outputs // 2
        layers = nn.Conv2d(inputs, width, 1), nn.ReLU(), nn.Conv2d(width, width, 3, stride, 1), nn.ReLU()
        self.branch = nn.Sequential(*layers, nn.Conv2d(width, outputs, 1))
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x):
        return torch.relu(self.branch(x) + self.shortcut(x))


def stage(inputs, outputs, blocks, stride):
    return nn.Sequential(Block(inputs, outputs, stride), *(Block(outputs, outputs, 1) for _ in range(blocks - 1)))


class PatchCore(nn.Module):
    def __init__(self):
        super().__init__()
        stem = nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        self.fine = nn.Sequential(*stem, stage(64, 256, 3, 1), stage(256, 512, 4, 2))
        self.coarse, self.pool, self.stored = stage(512, 1024, 6, 2), nn.AvgPool2d(3, 1, 1), nn.Conv2d(1536, 2000, 1)

    def forward(self, x):
        fine = self.fine(x)
        coarse = nn.functional.interpolate(self.pool(self.coarse(fine)), scale_factor=2.0, mode="bilinear")
        cells = torch.cat([self.pool(fine), coarse], 1)
        return cells.square().sum(1) - 2 * self.stored(cells).amax(1)


def median_ms(model, image):
    request, times = openvino.compile_model(model, "CPU", {"PERFORMANCE_HINT": "LATENCY"}).create_infer_request(), []
    for _ in range(25):
        start = time.perf_counter()
        request.infer([image])
        times.append(time.perf_counter() - start)
    return round(1000 * float(np.median(times[5:])), 1)


if __name__ == "__main__":
    image = np.random.default_rng(0).random((1, 3, 256, 256), np.float32)
    model = openvino.convert_model(PatchCore().eval(), example_input=torch.from_numpy(image), input=[image.shape])
    quantised = nncf.quantize(model, nncf.Dataset([image] * 2), subset_size=2, fast_bias_correction=True)
    print(json.dumps({"openvino": median_ms(model, image), "openvino int8": median_ms(quantised, image)}))
