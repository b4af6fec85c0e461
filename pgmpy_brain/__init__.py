"""Which brain regions does a behaviour depend on, and how sure can you be? A pgmpy plugin."""

import lazy_loader

# Importing pgmpy takes seconds, so names load on first use. They are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
