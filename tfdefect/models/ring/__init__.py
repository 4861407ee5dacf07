"""Shi and Chen's YOLOv3."""
