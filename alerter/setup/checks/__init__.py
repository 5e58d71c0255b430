"""The checks of `alerter doctor`. Each fault comes with its fix."""
