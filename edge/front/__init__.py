"""On a GPU: resizing, colour conversion and sensing there, from one upload of a frame's bytes."""
