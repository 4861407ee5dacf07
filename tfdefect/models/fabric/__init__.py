"""Zhao, Zhang, Ma and Ren's fabric segmenter."""
