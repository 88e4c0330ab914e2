"""CSVideoNet: the network, the recurrence around it, and its weights."""
