"""Compares our encoders' features with timm's own, on the real weights.

usage: pretrained_features.py PYTHON_WITH_TIMM
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from tfdefect.core.runtime import load_tensorflow
from tfdefect.training.planning.pretrained import encoder_of, find_weights

TIMM = """
import sys, numpy as np, timm, torch
model = timm.create_model("hf_hub:" + sys.argv[1], pretrained=True, features_only=True).eval()
if "mobilenet" in sys.argv[1]:  # its last map is that of a 1x1 which we leave out
    model.blocks[4] = torch.nn.Identity()
maps = model(torch.tensor(np.load(sys.argv[2])).permute(0, 3, 1, 2))
np.savez(sys.argv[3], *(each.detach().permute(0, 2, 3, 1).numpy() for each in maps))
"""

if __name__ == "__main__":
    load_tensorflow()
    import keras

    from tfdefect.models.backbones.encoders import encoder_features
    from tfdefect.models.weights import load_pretrained

    images = np.random.default_rng(0).standard_normal((2, 96, 128, 3), np.float32)
    for name in "timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k", "timm/mobilenetv4_conv_small.e2400_r224_in1k":
        with tempfile.TemporaryDirectory() as folder:
            given, found = Path(folder) / "images.npy", Path(folder) / "maps.npz"
            np.save(given, images)
            subprocess.run([sys.argv[1], "-c", TIMM, name, given, found], check=True)
            theirs = list(np.load(found).values())
        x, file = keras.Input((None, None, 3)), find_weights(name)
        model = keras.Model(x, encoder_features(x, encoder_of(file), 4))
        load_pretrained(model, load_file(file))
        errors = [np.abs(a.numpy() - b).max() / np.abs(b).max() for a, b in zip(model(images), theirs, strict=True)]
        print(f"{name}: largest relative difference over five stages {max(errors):.1e}")
