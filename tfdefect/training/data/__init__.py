"""Sampling, augmentation and batches."""
