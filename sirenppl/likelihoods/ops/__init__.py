"""The two operations that run over all the data, each a graph with fused Numba loops."""
