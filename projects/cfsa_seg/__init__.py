"""Fast semantic segmentation of large point clouds."""
