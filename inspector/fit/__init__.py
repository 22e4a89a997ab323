"""Whether a launch fits on a device, and what would change that."""
