"""The long-tail methods: who is in the tail, and what SVA and DVA plan and prepare before training."""
