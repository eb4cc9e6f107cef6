"""These modules say what a training step computes, whichever backend runs it."""
