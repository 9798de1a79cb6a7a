"""Validated containers of plain NumPy arrays."""
