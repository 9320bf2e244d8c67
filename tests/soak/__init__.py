"""The soak: one proxy under traffic, faults and reloads for a long time. scripts/soak runs it."""
