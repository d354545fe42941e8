"""Dueling double DQN with prioritized experience replay, on PyTorch."""

from markovrep.support.extras import require_library

require_library("torch")

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from markovrep.agents import Linear, Task
from markovrep.agents.deep.replay_buffer import PrioritizedReplayBuffer
from markovrep.agents.rates import Rate
from markovrep.errors import InputError, LimitError
from markovrep.support import checks
from markovrep.support.arrays import Array

DEFAULT_EPSILON = Linear(0.85, 0.05)
CQL_TEMPERATURE = 0.01  # of the log-sum-exp: about the value difference of one step, for returns near 1
MAX_NORMALIZED_BOUND = 1e6  # a feature with a larger Box bound is treated as unbounded, and is not rescaled


@dataclass(frozen=True)
class DuelingDQN:
    """Dueling double DQN with prioritized replay: an agent for `train` in a Gymnasium environment.

    The observation space must be a `Box`, or a `Tuple` of a `Box` and a `Discrete`. The network has three hidden ReLU
    layers. Each value of the `Discrete`, such as an automaton's state, has its own head: the third layer and the
    outputs.

    Under reward shaping the passive learner trains off-policy, so it overestimates rarely selected actions and receives
    no data to correct them. Its loss therefore includes the penalty of conservative Q-learning (CQL): the log-sum-exp
    of the action values minus the value of the action taken.

    Attributes:
        learning_rate: Adam's learning rate.
        epsilon: The probability of a uniformly random action: a constant, `Linear` or `Exponential`.
        batch_size: The number of transitions in one gradient step, at least 2.
        memory: The capacity of the replay buffer, in transitions.
        target_every: The number of steps between updates of the target network.
        train_every: The number of steps between gradient steps.
        warm_up: The number of initial steps with uniformly random actions, before the first gradient step.
        width: The number of units in each hidden layer.
        batch_norm: Whether batch normalization precedes each ReLU.
        caution: The weight of the passive learner's CQL penalty. The default suits returns of about 1.
    """

    learning_rate: float = 5e-4
    epsilon: Rate = DEFAULT_EPSILON
    batch_size: int = 64
    memory: int = 50_000
    target_every: int = 1000
    train_every: int = 4
    warm_up: int = 1000
    width: int = 64
    batch_norm: bool = False
    caution: float = 0.02

    def __post_init__(self) -> None:
        checks.check_range("learning_rate", self.learning_rate)
        checks.check_range("caution", self.caution, 0, 1e6, closed=True)
        for name in ("batch_size", "memory", "target_every", "train_every", "warm_up", "width"):
            checks.check_integer(name, getattr(self, name), 2 if name == "batch_size" else 1, 10**8)

    def __call__(self, task: Task) -> DuelingDQNLearner:
        return DuelingDQNLearner(self, task)


class DuelingNetwork(nn.Module):
    """Two shared layers, followed by one hidden layer and one dueling output layer per head."""

    def __init__(self, *, n_features: int, n_heads: int, n_actions: int, width: int, batch_norm: bool) -> None:
        super().__init__()

        def build_activation() -> nn.Module:
            return nn.Sequential(nn.BatchNorm1d(width), nn.ReLU()) if batch_norm else nn.ReLU()

        self.n_heads = n_heads
        self.trunk = nn.Sequential(
            nn.Linear(n_features, width), build_activation(), nn.Linear(width, width), build_activation()
        )
        self.head_hidden = nn.Linear(width, n_heads * width)
        self.head_activation = build_activation()
        self.head_output = nn.Linear(width, n_heads * (1 + n_actions))
        # With all values at 0, the shaped learner's initial estimate of the unshaped values is the potential.
        for parameter in self.head_output.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: torch.Tensor, heads: torch.Tensor) -> torch.Tensor:
        """Return the (batch, actions) values of `features`, each row computed by the head given in `heads`."""
        n_rows = len(heads) * self.n_heads
        head_rows = torch.arange(0, n_rows, self.n_heads) + heads

        def select_head(all_heads: torch.Tensor) -> torch.Tensor:
            return all_heads.view(n_rows, -1).index_select(0, head_rows)

        hidden = self.head_activation(select_head(self.head_hidden(self.trunk(features))))
        outputs = select_head(self.head_output(hidden))
        state_values = outputs[:, :1]
        advantages = outputs[:, 1:]
        return state_values + advantages - advantages.mean(1, keepdim=True)


class DuelingDQNLearner:
    """The `Learner` that a `DuelingDQN` creates for one task."""

    def __init__(self, config: DuelingDQN, task: Task) -> None:
        self.config = config
        self.task = task
        self.epsilon = task.schedule(config.epsilon)
        box, self._head_space = _split_observation_space(task.observation_space)
        self._feature_center, self._feature_scale = _compute_normalization(box)
        n_features = len(self._feature_center)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(task.seed)
            self.network = DuelingNetwork(
                n_features=n_features,
                n_heads=1 if self._head_space is None else int(self._head_space.n),
                n_actions=task.n_actions,
                width=config.width,
                batch_norm=config.batch_norm,
            ).eval()
        self._target_network = copy.deepcopy(self.network)
        self._optimizer = torch.optim.Adam(self.network.parameters(), config.learning_rate, fused=True)
        self._rng = np.random.default_rng(task.seed)
        self._replay_buffer = PrioritizedReplayBuffer(config.memory, n_features, self._rng)
        self._n_steps = 0

    def act(self, state: Any, time: int) -> int:
        if self._n_steps < self.config.warm_up or self._rng.random() < self.epsilon(time):
            return int(self._rng.integers(self.task.n_actions))
        return self.best_action(state)

    def best_action(self, state: Any) -> int:
        return int(self._compute_q_values(state).argmax())

    def value(self, state: Any) -> float:
        return float(self._compute_q_values(state).max())

    def update(self, state: Any, action: int, reward: float, next_state: Any, discount: float) -> None:
        features, head = self._encode_state(state)
        next_features, next_head = self._encode_state(next_state)
        self._replay_buffer.add_transition(features, head, action, reward, next_features, next_head, discount)
        self._n_steps += 1
        if self._n_steps >= self.config.warm_up and self._n_steps % self.config.train_every == 0:
            self._take_gradient_step()
        if self._n_steps % self.config.target_every == 0:
            self._target_network.load_state_dict(self.network.state_dict())

    def _take_gradient_step(self) -> None:
        # Under a budget of episodes the total is unknown, so assume that one buffer's capacity of steps remains.
        total_steps = self.task.budget if self.task.unit == "steps" else self._n_steps + self.config.memory
        batch_size = self.config.batch_size
        progress = min(1, self._n_steps / total_steps)
        indices, importance_weights, batch = self._replay_buffer.sample_batch(batch_size, progress)
        features, heads, actions, rewards, next_features, next_heads, discounts = map(torch.from_numpy, batch)

        # One forward pass covers the states and the next states.
        online_values = self.network.train()(torch.cat([features, next_features]), torch.cat([heads, next_heads]))
        self.network.eval()
        with torch.no_grad():
            next_actions = online_values[batch_size:].argmax(1, keepdim=True)
            next_values = self._target_network(next_features, next_heads).gather(1, next_actions)[:, 0]
        q_values = online_values[:batch_size]
        selected_values = q_values.gather(1, actions[:, None])[:, 0]
        td_errors = selected_values - (rewards + discounts * next_values)
        losses = nn.functional.huber_loss(td_errors, torch.zeros_like(td_errors), reduction="none")
        if self.task.watches:
            soft_maxima = CQL_TEMPERATURE * torch.logsumexp(q_values / CQL_TEMPERATURE, 1)
            losses = losses + self.config.caution * (soft_maxima - selected_values)
        if not td_errors.isfinite().all():
            raise LimitError(
                f"the network's values are not finite at step {self._n_steps:,}; reduce learning_rate from "
                f"{self.config.learning_rate}"
            )
        self._optimizer.zero_grad()
        (torch.from_numpy(importance_weights) * losses).mean().backward()  # type: ignore[no-untyped-call]
        self._optimizer.step()
        self._replay_buffer.update_priorities(indices, td_errors.detach().numpy())

    def _compute_q_values(self, state: Any) -> torch.Tensor:
        features, head = self._encode_state(state)
        with torch.inference_mode():
            q_values: torch.Tensor = self.network(torch.from_numpy(features[None]), torch.tensor([head]))
        return q_values

    def _encode_state(self, state: Any) -> tuple[Array, int]:
        """Return the normalized features and the index of the head."""
        features = state if self._head_space is None else state[0]
        head = 0 if self._head_space is None else int(state[1]) - int(self._head_space.start)
        return ((np.ravel(features) - self._feature_center) * self._feature_scale).astype(np.float32), head


def _split_observation_space(space: Any) -> tuple[Any, Any]:
    """Return the `Box` of features, and the `Discrete` that selects the head or None."""
    subspaces = space.spaces if isinstance(getattr(space, "spaces", None), tuple) else (space, None)
    if len(subspaces) == 2:
        box, head_space = subspaces
        if hasattr(box, "low") and (head_space is None or hasattr(head_space, "n")):
            return box, head_space
    raise InputError(
        "DuelingDQN requires a Gymnasium environment whose observation space is a Box, or a Tuple of a Box and a "
        f"Discrete; got {'an MDP or an RDP' if space is None else space}"
    )


def _compute_normalization(box: Any) -> tuple[Array, Array]:
    """Return the center and the scale that map each bounded feature to [-1, 1], and leave the others unchanged."""
    low = np.ravel(box.low).astype(np.float64)
    high = np.ravel(box.high).astype(np.float64)
    is_bounded = (np.abs(low) < MAX_NORMALIZED_BOUND) & (np.abs(high) < MAX_NORMALIZED_BOUND) & (low < high)
    low = np.where(is_bounded, low, -1)
    high = np.where(is_bounded, high, 1)
    return (low + high) / 2, 2 / (high - low)
