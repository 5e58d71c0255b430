"""From verdicts to a plan: which step of which ladder is due, and what holds it back."""
