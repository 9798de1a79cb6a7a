"""What compiles and runs a posterior: nutpie on Numba, or NumPyro on JAX."""
