"""The viewer and the HTTP API."""
