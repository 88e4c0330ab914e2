"""Trains the learned operator and CSVideoNet."""
