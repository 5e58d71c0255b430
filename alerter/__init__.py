"""Tells the owners of idle cluster jobs, once, with evidence and a fix."""
