"""Where jobs come from. That is always the scheduler, since the idlest jobs leave no metrics.

All that knows one scheduler is in its folder, behind a subclass of `scheduler.Scheduler` that
`registry.py` names. The other modules here are what the schedulers share, and the two sources
that ask no scheduler: `file` and `demo`.
"""
