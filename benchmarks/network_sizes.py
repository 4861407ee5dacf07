"""Parameters and FLOPs of the papers' networks: one grey 256×256 image, one class, two FLOPs per multiply-add.

Only convolutions and dense layers are counted. `mask-rcnn` includes its heads, on its padded proposals and detections.
"""

import math

from tfdefect.artifacts.description import Input, Spec, Thresholds
from tfdefect.core.defects import Defect
from tfdefect.core.runtime import load_tensorflow
from tfdefect.datasets.sample import Sample
from tfdefect.models.recipe import make_recipe
from tfdefect.models.registry import NETWORKS, build_model
from tfdefect.models.settings import MOBILENET


def multiply_adds(operation):
    if operation.type not in ("Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "MatMul"):
        return 0
    transposed = operation.type == "Conv2DBackpropInput"
    positions = (operation.inputs[2] if transposed else operation.outputs[0]).shape[:-1]
    return math.prod(positions) * math.prod(operation.inputs[1].shape)


def measure(name, size, weights):
    from tfdefect.models.model import trace

    recipe = make_recipe(
        {"model": name, "size": size, "screen": {"encoder": "off"}} | ({} if weights else {"pretrained": "none"})
    )
    if weights:
        recipe.network.adopt(18 if name == "rbn-resnet" else MOBILENET, False, ())
    recipe.input.mean = recipe.input.deviation = 1.0
    recipe.fit_to(
        [Sample(None, 256, 256, 1, 8, "", "train", (Defect("a", (0, 0, 16, 16)),))], Input(256, 256, 1), ["a"]
    )
    thresholds = Thresholds({"a": 0.5})
    model = build_model(
        recipe,
        Spec(network=name, task=NETWORKS[name].task, classes=["a"], input=Input(256, 256, 1), thresholds=thresholds),
    )
    graphs = [trace(stage, model.image_spec(1)).graph for stage in model.stages().values()]
    flops = 2 * sum(multiply_adds(operation) for graph in graphs for operation in graph.get_operations())
    print(f"| `{name}` | {size}{', from ImageNet' * weights} | {model.network.count_params():,} | {flops / 1e9:.2f} |")


if __name__ == "__main__":
    load_tensorflow()
    print("| Model | Size | Parameters | GFLOPs |\n|---|---|---|---|")
    for name in (name for name in NETWORKS if name != "anomaly"):
        for size, weights in [("edge", 0), *[("edge", 1)] * make_recipe({"model": name}).is_pretrained, ("paper", 0)]:
            measure(name, size, weights)
