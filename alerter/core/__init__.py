"""The decision and what it is made of. Nothing here reads a clock or does I/O."""
