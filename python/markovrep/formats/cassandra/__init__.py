"""Cassandra's .pomdp and .mdp formats."""
