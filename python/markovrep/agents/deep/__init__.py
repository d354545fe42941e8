"""Components of deep reinforcement learning agents."""
