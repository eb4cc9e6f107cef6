"""This package answers predictions over HTTP for `nnlab serve`. Nothing else imports FastAPI."""
