"""All that knows Slurm: its listings, its accounting, and the commands that mails offer."""
