"""Run an exported 8-bit classifier with LiteRT alone: python litert_only.py MODEL.tflite PHOTO"""

import json
import sys
import zipfile

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps

spec = json.loads(zipfile.ZipFile(sys.argv[1]).read("tfdefect.json"))
size = spec["input"]
photo = ImageOps.exif_transpose(Image.open(sys.argv[2])).convert("L" if size["channels"] == 1 else "RGB")
pixels = np.asarray(photo.resize((size["width"], size["height"]), Image.Resampling.BILINEAR))
run = Interpreter(sys.argv[1]).get_signature_runner("inspect")
outputs = run(image=pixels.reshape(1, size["height"], size["width"], -1))
scores = outputs["scores"][0]
# Each class is held against its own threshold; the likeliest scores the sum.
candidates = {label: np.minimum(scores, own).sum() for label, own in zip(spec["classes"], scores, strict=True)}
failed = any(score >= spec["thresholds"]["fail"][label] for label, score in candidates.items())
unknown = spec.get("guard") is not None and outputs["novelty"].max() >= spec["guard"]
print(spec["classes"][scores.argmax()], scores.sum(), "fail" if failed else "review" if unknown else "pass")
