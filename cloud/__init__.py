"""The cloud: link, store, reconstruction and video."""
