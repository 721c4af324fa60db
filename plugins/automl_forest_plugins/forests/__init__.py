"""Random forests, extra trees and completely-random forests on one fast, binned tree kernel."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
