"""SavedModel and TFLite exports, each run on the validation images before it is written."""
