"""`alerter tune`: other windows and thresholds for one rule, tried in one pass over the past."""
