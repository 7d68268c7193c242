"""Find microcalcification clusters in mammograms. Research software, not a medical device.

Example:
    >>> import calcspot
    >>> image = calcspot.read("demo/images/phantom-1/L-CC.dcm")
    >>> table = calcspot.detect(image).to_frame()
"""

import lazy_loader as _lazy_loader

__version__ = "0.3.0"

# The public names are listed in __init__.pyi. Each is loaded on first use, so that `import calcspot` stays quick.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
