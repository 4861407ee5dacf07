"""Serves SavedModels as TF Serving does: through a TF1 session, in a process that has no Keras.

Reads one folder per line, and answers each with its URL.
"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from serving_stand_in import Signature, StandIn


def signature(tf, session, definition):
    def describe(ports):
        return {
            name: (tf.as_dtype(port.dtype).name, [d.size for d in port.tensor_shape.dim])
            for name, port in ports.items()
        }

    def run(**arrays):
        feeds = {definition.inputs[name].name: value for name, value in arrays.items()}
        return session.run({name: port.name for name, port in definition.outputs.items()}, feeds)

    return Signature(run, describe(definition.inputs), describe(definition.outputs))


if __name__ == "__main__":
    os.environ.pop("TF_ENABLE_ONEDNN_OPTS", None)
    sys.modules["keras"] = sys.modules["tfdefect"] = None
    import tensorflow as tf

    with ExitStack() as stack:
        for line in sys.stdin:
            session = tf.compat.v1.Session(graph=tf.Graph())
            with session.graph.as_default():
                definitions = tf.compat.v1.saved_model.load(session, ["serve"], line.strip()).signature_def
            signatures = {name: signature(tf, session, each) for name, each in definitions.items() if name[0] != "_"}
            print(stack.enter_context(StandIn(signatures)).url, flush=True)
