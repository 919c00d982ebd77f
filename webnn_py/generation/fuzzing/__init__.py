"""The search for a device's faults, each of which ends as one small case."""
