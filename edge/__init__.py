"""The edge: source, detector, rate control, spool and link."""
