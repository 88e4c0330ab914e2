"""The CSVideoNet paper's own model, as a baseline. Its weights come from `--preset paper`."""
