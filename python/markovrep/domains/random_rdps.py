"""Random RDPs."""

import numpy as np

from markovrep.errors import LimitError
from markovrep.processes import RDP
from markovrep.processes.process import Outcome
from markovrep.support import checks

MAX_TRANSITION_COUNT = 2_000_000


def random_rdp(
    n_states: int = 5,
    n_actions: int = 2,
    n_observations: int = 3,
    horizon: int = 6,
    *,
    seed: int = 0,
    layered: bool = False,
) -> RDP:
    """Create an RDP with random transitions, flat-Dirichlet observation distributions and Bernoulli rewards.

    Args:
        n_states: The number of states; if `layered`, per step.
        n_actions: The number of actions.
        n_observations: The number of observations.
        horizon: The number of steps in an episode.
        seed: The random seed.
        layered: Whether each step has its own states, labelled `(step, index)`. Unreachable ones are omitted.

    Returns:
        The RDP. Unless it is `layered`, its automaton is strongly connected.

    Raises:
        LimitError: If it would have more than 2,000,000 transitions.
    """
    n_states = checks.check_integer("n_states", n_states)
    n_actions = checks.check_integer("n_actions", n_actions)
    n_observations = checks.check_integer("n_observations", n_observations)
    horizon = checks.check_integer("horizon", horizon)
    n_layers = horizon if layered else 1
    alphabet_size = n_actions * n_observations
    transition_count = n_layers * n_states * alphabet_size
    if transition_count > MAX_TRANSITION_COUNT:
        raise LimitError(
            f"a random RDP may have at most {MAX_TRANSITION_COUNT:,} transitions; got {transition_count:,}. "
            "Reduce n_states, n_actions or n_observations."
        )
    rng = np.random.default_rng(checks.check_seed(seed))
    shape = (n_layers, n_states, n_actions)
    successors = rng.integers(n_states, size=(*shape, n_observations))
    # One input symbol of each state leads to the next state by index. That cycle guarantees strong connectivity.
    layers, states = np.indices(shape[:2])
    actions, observations = np.divmod(rng.integers(alphabet_size, size=shape[:2]), n_observations)
    successors[layers, states, actions, observations] = (states + 1) % n_states
    observation_probabilities = rng.dirichlet(np.ones(n_observations), shape)
    mean_rewards = rng.random(shape)
    initial_probabilities = rng.dirichlet(np.ones(n_observations))
    initial_states = np.arange(n_observations) % n_states
    if not layered:
        return RDP.from_tables(
            successors[0],
            observation_probabilities[0],
            np.stack([1 - mean_rewards[0], mean_rewards[0]], axis=-1),
            [0.0, 1.0],
            first_observations=initial_probabilities,
            first_states=initial_states,
            horizon=horizon,
        )

    def list_outcomes(state: tuple[int, int], action: int) -> list[Outcome]:
        row = (*state, action)
        transitions = zip(observation_probabilities[row], successors[row].tolist(), strict=True)
        return [
            (probability * reward_probability, (state[0] + 1, successor), observation, reward)
            for observation, (probability, successor) in enumerate(transitions)
            for reward, reward_probability in ((0.0, 1 - mean_rewards[row]), (1.0, mean_rewards[row]))
        ]

    initial_outcomes = [
        (probability, (0, int(initial_states[observation])), observation)
        for observation, probability in enumerate(initial_probabilities)
    ]
    return RDP.explore(initial_outcomes, list_outcomes, range(n_actions), horizon)
