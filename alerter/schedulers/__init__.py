"""Where jobs come from. That is always the scheduler, since the idlest jobs leave no metrics.

All that knows one scheduler is in its folder. The modules here are what the schedulers share.
"""
