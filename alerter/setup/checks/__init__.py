"""The checks of `alerter doctor`, a module for each topic. `setup/doctor.py` calls them.

A check returns or yields `CheckResult`s, and gives a fix with each fault.
"""
