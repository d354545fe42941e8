"""Samples logs of the uniform policy in a POMDP, learns from each, and compares the exact value with the optimum.

python examples/learn_a_pomdp.py FILE.POMDP --horizon 8

A learned policy can also condition on rewards, so its value can exceed the optimum over observation-based policies.
"""

from argparse import ArgumentParser

import markovrep as mr

parser = ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("--horizon", type=int, default=8)
parser.add_argument("--episodes", type=int, nargs="+", default=[30, 100, 300, 1000, 3000, 10_000])
arguments = parser.parse_args()

pomdp = mr.read_pomdp(arguments.file)
objective = {"horizon": arguments.horizon, "discount": 1}
optimal_value = mr.solve(pomdp, **objective).value
uniform_value = mr.evaluate(pomdp, **objective).value
print(f"The expected return of the uniform policy is {uniform_value:.4f}.")
print("episodes     exact   optimum  estimate   states")
for episode_count in arguments.episodes:
    episodes = pomdp.simulate(episode_count, horizon=arguments.horizon)
    result = mr.learn(episodes)
    exact_value = mr.evaluate(pomdp, result.policy, **objective).value
    estimated_value = result.value.mean
    state_count = result.automaton.n_states
    print(f"{episode_count:8} {exact_value:9.4f} {optimal_value:9.4f} {estimated_value:9.4f} {state_count:8}")
