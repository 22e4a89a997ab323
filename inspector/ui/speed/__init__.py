"""How fast a kernel is and could be: its limit, its change since a pinned version, and tuning."""
