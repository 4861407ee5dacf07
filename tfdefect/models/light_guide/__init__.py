"""Wang and Li's Mask R-CNN."""
