"""Encoders turn examples into a model's input, and heads turn its logits into answers."""
