"""numba kernels. Each implements an operator of `cfsa_seg.ops`, whose PyTorch form is its test."""
