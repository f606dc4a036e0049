"""How much would a model change if one row, or the seed, differed?

Names are imported on first use, since PyTorch and scikit-learn take seconds to load.
"""

import sys

import lazy_loader

from randstab._moved import MovedModules

sys.meta_path.append(MovedModules())

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
