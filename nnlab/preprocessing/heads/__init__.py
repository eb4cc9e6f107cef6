"""Each task has a head, which encodes its targets and turns logits into outputs, answers and metrics."""
