"""Triton kernels. Import this package only on the path that runs them."""
