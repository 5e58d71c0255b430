"""The ways to tell somebody besides mail, and the words for them.

A kind of channel is one module with the functions of `registry.Kind`.
"""
