"""`alerter test`: timelines in, notices expected."""
