"""Tensor building blocks that know nothing of sirens."""
