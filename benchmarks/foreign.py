"""Count the images of other sets that pass each model, as they are and stretched to the model's own image size.

usage: foreign.py MODEL=ITS_SET... -- SET...
"""

import json
import sys

import cv2
from measuring import require

import tfdefect
from tfdefect.core.images import read_image
from tfdefect.datasets import load_dataset

PER_SET = 20

if __name__ == "__main__":
    middle = sys.argv.index("--")
    images = {}
    for data in sys.argv[middle + 1 :]:
        require(data)
        samples = load_dataset(data).samples
        images[data] = [read_image(each.path) for each in samples[:: -(-len(samples) // PER_SET)]]
    for model, own in (pair.split("=") for pair in sys.argv[1:middle]):
        inspector, size = tfdefect.load(model), images[own][0].shape[1::-1]
        passed = {}
        for data in images.keys() - {own}:
            stretched = [cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in images[data]]
            passed[data] = [
                sum(r.verdict == "pass" for r in inspector.inspect_all(x)) for x in (images[data], stretched)
            ]
        count = sum(len(each) for data, each in images.items() if data != own)
        print(json.dumps({"model": model, "images": count, "passed": {k: v for k, v in passed.items() if any(v)}}))
