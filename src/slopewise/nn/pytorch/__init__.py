"""To PyTorch and back. Nothing else imports it."""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ImportError("This needs PyTorch, which Slopewise does not install: pip install torch")
