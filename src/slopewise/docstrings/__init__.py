"""What many docstrings, and the commands' help, would otherwise each repeat. It imports no numeric library."""
