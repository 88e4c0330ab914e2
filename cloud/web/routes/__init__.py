"""The API, one module a subject. Docstrings of routes and models are its OpenAPI text."""
