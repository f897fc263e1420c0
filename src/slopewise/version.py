"""The version, where the lowest packages can read it."""

VERSION = "0.2.0"
