"""Digests: at set times, each user's ended jobs are added up, judged and put in a letter."""
