"""The ways to fill gaps. Each class holds one method's settings: `KNN(k=5)`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
