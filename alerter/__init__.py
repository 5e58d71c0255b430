"""Tells the owners of idle cluster jobs, once, with evidence and a fix."""

__version__ = "0.1.0"
