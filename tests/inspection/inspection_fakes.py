"""Networks written in NumPy, and a tiny real .tflite, that call bright pixels a defect."""

import cv2
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Input, Spec, Thresholds
from tfdefect.inspection import Inspector


def make_spec(task="segment", classes=("scratch",), size=(64, 64), threshold=0.5, input=None, **settings):
    settings.setdefault("thresholds", Thresholds(dict.fromkeys(classes, threshold)))
    frame = Input(*size, **{"channels": 1, **(input or {})})
    return Spec(network="fake", task=task, classes=list(classes), input=frame, **settings)


class Fake:
    """Each stage is a function from one frame to its outputs."""

    def __init__(self, batch=1, workers=1, **stages):
        self.functions, self.stages, self.batch, self.workers, self.calls = stages, tuple(stages), batch, workers, []

    def __call__(self, stage, images):
        self.calls.append((stage, len(images)))
        rows = [self.functions[stage](image) for image in images]
        return {name: np.array([row[name] for row in rows], np.float32) for name in rows[0]}


def segment(image):
    defect = image[:, :, :1] / np.float32(255)
    return {"probabilities": np.concatenate([1 - defect, defect], 2)}


def gate(image):
    return {"defective": [image.max() / 255]}


def classify(image):
    return {"scores": [image.max() / 255], "heat": cv2.resize(image[:, :, 0], (8, 8))[:, :, None] / 255}


def detect(image, most=6, side=64):
    _, labels, stats, _ = cv2.connectedComponentsWithStats((image[:, :, 0] > 127).astype(np.uint8))
    boxes, scores, masks = np.zeros((most, 4)), np.zeros(most), np.zeros((most, side, side))
    for index, (x, y, width, height, _) in enumerate(stats[1 : most + 1]):
        boxes[index], scores[index] = (x, y, x + width, y + height), image[labels == index + 1].max() / 255
        masks[index] = cv2.resize(np.float32(labels[y : y + height, x : x + width] == index + 1), (side, side))
    return {"boxes": boxes, "scores": scores, "classes": np.zeros(most), "masks": masks}


NETWORKS = {"classify": classify, "segment": segment, "detect": detect, "instances": detect}


def make_inspector(task="segment", rules=None, batch=1, workers=1, **settings):
    return Inspector(make_spec(task, **settings), Fake(batch, workers, inspect=NETWORKS[task]), rules)


def picture(*marks, size=(64, 64)):
    """A black image with rectangles: left, top, right, bottom and, if not white, a grey level."""
    pixels = np.zeros((*size, 1), np.uint8)
    for left, top, right, bottom, *level in marks:
        pixels[top:bottom, left:right] = level[0] if level else 255
    return pixels


def _table(kind, **values):
    table = kind()
    vars(table).update(values)
    return table


def cascade_flatbuffer(side=64):
    """The signatures `inspect` (a softmax of each 2×2 pixels' maximum) and `gate` (a sigmoid of the frame's)."""
    code, options = schema.BuiltinOperator, schema.BuiltinOptions
    codes = [code.CAST, code.MAX_POOL_2D, code.CONV_2D, code.SOFTMAX, code.LOGISTIC]
    model = _table(schema.ModelT, version=3, buffers=[schema.BufferT()], subgraphs=[], signatureDefs=[])
    model.operatorCodes = [_table(schema.OperatorCodeT, builtinCode=c, deprecatedBuiltinCode=c) for c in codes]

    def tensor(shape, values=None, type=schema.TensorType.FLOAT32):
        if values is not None:
            model.buffers.append(_table(schema.BufferT, data=np.float32(values).view(np.uint8)))
        buffer = 0 if values is None else len(model.buffers) - 1
        return _table(schema.TensorT, shape=shape, type=type, buffer=buffer, name="tensor")

    def operator(which, inputs, output, kind=0, settings=None):
        wiring = {"opcodeIndex": codes.index(which), "inputs": inputs, "outputs": [output]}
        return _table(schema.OperatorT, **wiring, builtinOptionsType=kind, builtinOptions=settings)

    for name, output, pool, weights in ("inspect", "probabilities", 2, [0, 0.04]), ("gate", "defective", side, [0.04]):
        cells, count = side // pool, len(weights)
        tensors = [tensor([1, side, side, 1], type=schema.TensorType.UINT8), tensor([1, side, side, 1])]
        tensors += [tensor([1, cells, cells, 1]), tensor([count, 1, 1, 1], weights)]
        tensors += [tensor([count], np.multiply(weights, -127.5)), *(tensor([1, cells, cells, count]) for _ in "ab")]
        pooling = _table(schema.Pool2DOptionsT, strideW=pool, strideH=pool, filterWidth=pool, filterHeight=pool)
        softmax = options.SoftmaxOptions, _table(schema.SoftmaxOptionsT, beta=1.0)
        operators = [
            operator(code.CAST, [0], 1),
            operator(code.MAX_POOL_2D, [1], 2, options.Pool2DOptions, pooling),
            operator(
                code.CONV_2D, [2, 3, 4], 5, options.Conv2DOptions, _table(schema.Conv2DOptionsT, strideW=1, strideH=1)
            ),
            operator(code.SOFTMAX, [5], 6, *softmax) if count > 1 else operator(code.LOGISTIC, [5], 6),
        ]
        signature = _table(schema.SignatureDefT, signatureKey=name, subgraphIndex=len(model.subgraphs))
        signature.inputs = [_table(schema.TensorMapT, name="image", tensorIndex=0)]
        signature.outputs = [_table(schema.TensorMapT, name=output, tensorIndex=6)]
        model.signatureDefs.append(signature)
        model.subgraphs.append(_table(schema.SubGraphT, tensors=tensors, operators=operators, inputs=[0], outputs=[6]))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def write_tflite(path, side=64, **settings):
    path.write_bytes(
        model_files.pack_tflite(cascade_flatbuffer(side), make_spec(size=(side, side), gate=0.1, **settings))
    )
    return path
