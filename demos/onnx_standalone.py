"""Reads words without abc_edge: python demos/onnx_standalone.py spotter.onnx IMAGE...

It needs onnxruntime, and Pillow to decode the files. `abc-edge export --to onnx` writes the model.
"""

import json
import os
import sys

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

if len(sys.argv) < 3:
    sys.exit(__doc__)
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
alphabet = json.loads(session.get_modelmeta().custom_metadata_map["alphabet"])
for path in sys.argv[2:]:
    with Image.open(path) as file:
        bgr = np.asarray(ImageOps.exif_transpose(file).convert("RGB"))[..., ::-1]
    outputs = session.run(["curves", "character_ids", "scores"], {"image": bgr})
    for curve, ids, score in zip(*outputs, strict=True):
        text = "".join(alphabet[index] for index in ids if index >= 0)
        bezier = curve.astype(float).round(1).tolist()
        print(json.dumps({"image": path, "text": text, "score": float(score), "bezier": bezier}))
