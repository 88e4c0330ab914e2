"""Reconstruction on a Dask cluster: one job for each run of frames from a key frame."""
