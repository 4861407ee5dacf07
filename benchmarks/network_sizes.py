"""Parameters and FLOPs of every network and size: one grey 256×256 image, one class, two FLOPs per multiply-add.

Only convolutions and dense layers are counted. `mask-rcnn` includes its heads, on its padded proposals and detections.
"""

import math

from tfdefect.artifacts.description import Input, Spec, Thresholds
from tfdefect.core.runtime import load_tensorflow
from tfdefect.models.recipe import make_recipe
from tfdefect.models.registry import MOBILENET, NETWORKS


def multiply_adds(operation):
    if operation.type not in ("Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "MatMul"):
        return 0
    transposed = operation.type == "Conv2DBackpropInput"
    positions = (operation.inputs[2] if transposed else operation.outputs[0]).shape[:-1]
    return math.prod(positions) * math.prod(operation.inputs[1].shape)


def measure(name, size, weights):
    from tfdefect.models.assembly import build_model
    from tfdefect.models.model import trace

    recipe = make_recipe({"model": name, "size": size} | ({} if weights else {"pretrained": "none"}))
    if weights and "encoder" in recipe.network:
        recipe.network["encoder"] = MOBILENET
    recipe.input.mean = recipe.input.deviation = 1.0
    if "strides" in recipe.network:
        recipe.network["strides"] = [4, 8]
    if recipe.boxes:
        recipe.boxes |= {
            "anchors": [[4, 4]] * recipe.network.get("anchors", 6),
            "detections": recipe.boxes["detections"] or 12,
        }
    thresholds = Thresholds({"a": 0.5})
    task = build_model(
        recipe,
        Spec(network=name, task=NETWORKS[name].task, classes=["a"], input=Input(256, 256, 1), thresholds=thresholds),
    )
    graphs = [trace(stage, task.image_spec(1)).graph for stage in task.stages().values()]
    flops = 2 * sum(multiply_adds(operation) for graph in graphs for operation in graph.get_operations())
    print(f"| `{name}` | {size}{', from ImageNet' * weights} | {task.network.count_params():,} | {flops / 1e9:.2f} |")


if __name__ == "__main__":
    load_tensorflow()
    print("| Model | Size | Parameters | GFLOPs |\n|---|---|---|---|")
    for name in NETWORKS:
        for size, weights in [("edge", 0), *[("edge", 1)] * make_recipe({"model": name}).is_pretrained, ("paper", 0)]:
            measure(name, size, weights)
