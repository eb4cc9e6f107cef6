"""A checked job is taken through its stages and the one training loop."""
