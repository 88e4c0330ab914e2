"""The closed-loop measurement codec. Both ends keep the same integers, so they cannot drift."""
