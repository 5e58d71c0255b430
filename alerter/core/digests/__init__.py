"""Digests: at set times, ended jobs are added up by user or account, judged and put in letters."""
