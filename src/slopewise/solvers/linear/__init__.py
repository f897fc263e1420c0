"""Linear rules: f(x) = w . x + b."""
