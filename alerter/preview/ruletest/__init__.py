"""`alerter test`: it replays an admin's timelines, and compares the notices with those expected."""
