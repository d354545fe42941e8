"""The reference benchmark suite: environments that sample logs and score the policies learned from them.

Sampling, scoring and the baselines share no code with markovrep. Only the `runner` modules import it, as the learner
under test. Recorded scores depend on the order of the random draws, so a change must preserve that order.
"""
