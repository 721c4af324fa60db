"""Plugin-based AutoML for tables: a searched cascade of any learners, and a fast deep forest."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
