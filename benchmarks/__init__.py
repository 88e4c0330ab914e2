"""`sparsecam bench`: quality, bytes and speed, beside peers."""
