"""Ended jobs over weeks: taking them in from accounting, and adding them up."""
