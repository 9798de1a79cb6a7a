"""A modelling language on PyMC for gravitational-wave cosmology.

The public names are listed in `__init__.pyi`. Each is imported at its first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
