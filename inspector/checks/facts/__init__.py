"""What is known of a kernel once it has been traced: its values, memory, events, locks, waits and races."""
