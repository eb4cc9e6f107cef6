"""`nnlab serve`: the only importer of FastAPI."""
