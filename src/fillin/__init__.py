"""Fill the gaps in tables and rating matrices, recommend items, and see which method to trust."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so that importing fillin costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
