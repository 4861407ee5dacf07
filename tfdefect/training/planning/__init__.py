"""From what the user asked for to a full recipe. Needs no TensorFlow."""
