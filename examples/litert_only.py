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
outputs = Interpreter(sys.argv[1]).get_signature_runner("inspect")(image=np.atleast_3d(pixels)[None])
scores = outputs["scores"][0]
# Each class is held against its own threshold; the likeliest scores the sum.
failed = any(np.minimum.outer(scores, scores).sum(1) >= [spec["thresholds"]["fail"][name] for name in spec["classes"]])
unknown = spec.get("guard") is not None and outputs["novelty"].max() >= spec["guard"]
print(spec["classes"][scores.argmax()], scores.sum(), "fail" if failed else "review" if unknown else "pass")
