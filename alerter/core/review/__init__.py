"""A close look at one job: its measured use, the evidence for a mail, and the request that fits."""
