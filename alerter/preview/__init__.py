"""Shows what the daemon would decide. Nothing here stores or sends anything."""
