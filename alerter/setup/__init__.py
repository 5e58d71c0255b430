"""What `alerter init` and `alerter doctor` do: write a first rules.yaml, and check a set-up.

Both begin with a survey of each store (`survey.py`). The daemon uses nothing from here.
"""
