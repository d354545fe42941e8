"""File formats for saved models, MDPs, POMDPs and finite-state machines."""
