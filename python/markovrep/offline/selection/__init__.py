"""Policy selection among fitted models."""
