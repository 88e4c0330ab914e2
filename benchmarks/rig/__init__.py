"""Edges and a cloud as real processes on loopback, and when their frames arrive."""
