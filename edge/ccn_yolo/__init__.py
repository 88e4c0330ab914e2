"""CCN-YOLO: the network, its pre- and post-processing, and its weights."""
