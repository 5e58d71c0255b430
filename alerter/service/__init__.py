"""The daemon: it runs cycles, carries out their plans, and says how it is doing."""
