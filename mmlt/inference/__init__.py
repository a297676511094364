"""From frames to tracks. Only the engines and detectors that need torch import it."""
