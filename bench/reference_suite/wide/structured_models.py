"""The wide environments' dynamics that have their own state structure and reference policy."""

import math

import numpy as np

from reference_suite.sampling import compute_softmax
from reference_suite.wide.policies import FunctionPolicy
from reference_suite.wide.simulation import Transition

type ArrayPair = tuple[np.ndarray, np.ndarray]
type CheckoutState = tuple[np.ndarray, np.ndarray, int]  # channels, cart values, step
type InventoryState = tuple[np.ndarray, ...]  # stocks, weekdays, the action two steps ago, the last action


class Notifications:
    """A message's effect depends on the context. Messages add to a decaying dose, which reduces later rewards.

    The state is (doses, contexts), and the contexts are observed.
    """

    horizon = 30
    action_count = 2
    category_counts = (5, 0, 0)  # location, recent activity, temperature

    def sample_initial_state(self, episode_count: int, rng: np.random.Generator) -> tuple[ArrayPair, np.ndarray]:
        contexts = self._sample_contexts(episode_count, rng)
        return (np.zeros(episode_count), contexts), contexts

    def sample_transition(self, state: ArrayPair, actions: np.ndarray, rng: np.random.Generator) -> Transition:
        doses, contexts = state
        rewards = contexts[:, 2] + self._compute_effects(doses, contexts, actions) + rng.normal(size=len(doses))
        next_contexts = self._sample_contexts(len(doses), rng)
        return Transition((self._update_doses(doses, actions), next_contexts), next_contexts, rewards)

    def get_behavior_probabilities(self, observations: np.ndarray, step: int) -> np.ndarray:
        return np.tile([0.6, 0.4], (len(observations), 1))

    def build_reference_policy(self) -> FunctionPolicy:
        """Plan by backward induction on a grid of doses, averaging over sampled contexts."""
        dose_grid = np.linspace(0, 5, 101)
        sampled_contexts = self._sample_contexts(2000, np.random.default_rng(0))

        def compute_q_values(doses: np.ndarray, contexts: np.ndarray, next_values: np.ndarray) -> np.ndarray:
            q_values = []
            for action in range(self.action_count):
                future_values = np.interp(self._update_doses(doses, action), dose_grid, next_values)
                q_values.append(self._compute_effects(doses, contexts, action) + future_values)
            return np.array(q_values)

        next_values_by_step = [np.zeros(len(dose_grid))]
        for _ in range(self.horizon - 1):
            q_values = compute_q_values(dose_grid[:, None], sampled_contexts, next_values_by_step[0])
            next_values_by_step.insert(0, q_values.max(0).mean(1))

        def update_memory(
            memory: ArrayPair, actions: np.ndarray, contexts: np.ndarray, rewards: np.ndarray
        ) -> ArrayPair:
            doses, _ = memory
            return self._update_doses(doses, actions), contexts

        return FunctionPolicy(
            create_memory=lambda contexts: (np.zeros(len(contexts)), contexts),
            select_actions=lambda memory, step: compute_q_values(*memory, next_values_by_step[step]).argmax(0),
            update_memory=update_memory,
        )

    def _sample_contexts(self, episode_count: int, rng: np.random.Generator) -> np.ndarray:
        return np.column_stack([rng.integers(5, size=episode_count), rng.normal(size=(episode_count, 2))])

    def _update_doses(self, doses: np.ndarray, actions: np.ndarray | int) -> np.ndarray:
        return 0.8 * doses + actions

    def _compute_effects(self, doses: np.ndarray, contexts: np.ndarray, actions: np.ndarray | int) -> np.ndarray:
        benefits = 0.8 + 0.7 * (contexts[:, 0] < 2) - 0.5 * np.tanh(contexts[:, 1])
        return actions * benefits * np.exp(-0.7 * doses) - 0.08 * doses


class Checkout:
    """The channel is observed only at step 0 and the cart value only at step 2. Both determine the best last action."""

    horizon = 6
    action_count = 3
    category_counts = (9, 0, 6)  # channel, cart value, page
    last_step = horizon - 1

    def sample_initial_state(self, episode_count: int, rng: np.random.Generator) -> tuple[CheckoutState, np.ndarray]:
        channels = rng.integers(9, size=episode_count)
        cart_values = rng.normal(size=episode_count)
        state = channels, cart_values, 0
        return state, self._build_observations(*state)

    def sample_transition(self, state: CheckoutState, actions: np.ndarray, rng: np.random.Generator) -> Transition:
        channels, cart_values, step = state
        purchase_probabilities = np.where(actions == self._select_offers(channels, cart_values), 0.6, 0.2)
        is_purchase = rng.random(len(actions)) < purchase_probabilities
        revenues = 10 * rng.lognormal(0, 0.5, len(actions)) * is_purchase * (step == self.last_step)
        next_state = channels, cart_values, step + 1
        return Transition(next_state, self._build_observations(*next_state), revenues - 0.05 * (actions > 0))

    def get_behavior_probabilities(self, observations: np.ndarray, step: int) -> np.ndarray:
        return np.tile([0.4, 0.3, 0.3], (len(observations), 1))

    def build_reference_policy(self) -> FunctionPolicy:
        """Store the forward-filled row, and make an offer only at the last step."""
        return FunctionPolicy(
            create_memory=lambda rows: rows,
            select_actions=lambda rows, step: self._select_offers(rows[:, 0], rows[:, 1]) * (step == self.last_step),
            update_memory=lambda previous_rows, actions, rows, rewards: np.where(np.isnan(rows), previous_rows, rows),
        )

    def _select_offers(self, channels: np.ndarray, cart_values: np.ndarray) -> np.ndarray:
        return np.where(channels % 3 == 0, 0, np.where(cart_values > 0.2, 1, 2))

    def _build_observations(self, channels: np.ndarray, cart_values: np.ndarray, step: int) -> np.ndarray:
        missing = np.full(len(channels), np.nan)
        pages = np.full(len(channels), min(step, self.last_step))
        return np.column_stack([channels if step == 0 else missing, cart_values if step == 2 else missing, pages])


class Inventory:
    """The stock and the weekday are observed. An order of 0, 4, 8 or 12 units is available three steps later."""

    horizon = 28
    action_count = 4
    category_counts = (0, 7)  # stock, weekday
    capacity = 40
    mean_demands = np.array([2, 2, 3, 3, 6, 8, 4])

    def sample_initial_state(self, episode_count: int, rng: np.random.Generator) -> tuple[InventoryState, np.ndarray]:
        stocks = rng.integers(5, 20, episode_count)
        weekdays = rng.integers(7, size=episode_count)
        empty_orders = np.zeros(episode_count, int)
        return (stocks, weekdays, empty_orders, empty_orders), np.column_stack([stocks, weekdays]).astype(float)

    def sample_transition(self, state: InventoryState, actions: np.ndarray, rng: np.random.Generator) -> Transition:
        stocks, weekdays, arriving_orders, pending_orders = state
        demands = rng.poisson(self.mean_demands[weekdays])
        next_stocks, profits = self._apply_demand(stocks, demands, arriving_orders)
        next_weekdays = (weekdays + 1) % 7
        return Transition(
            state=(next_stocks, next_weekdays, pending_orders, actions),
            observations=np.column_stack([next_stocks, next_weekdays]).astype(float),
            rewards=profits - self._compute_order_costs(actions),
        )

    def get_behavior_probabilities(self, observations: np.ndarray, step: int) -> np.ndarray:
        return compute_softmax((8 - observations[:, :1]) * 0.06 * np.arange(4) - 0.4 * np.arange(4))

    def build_reference_policy(self) -> FunctionPolicy:
        """Plan by backward induction on the full state, with the Poisson demand truncated at 29."""
        demands = np.arange(30)
        orders = np.arange(self.action_count)
        means = self.mean_demands[:, None]
        factorials = [float(math.factorial(demand)) for demand in demands]
        demand_probabilities = np.exp(-means) * means ** demands.astype(float) / factorials
        stocks = np.arange(self.capacity + 1)
        next_stocks, profits = self._apply_demand(stocks[:, None, None], demands, orders[:, None])
        values = np.zeros((len(stocks), 7, self.action_count, self.action_count))
        actions_by_step: list[np.ndarray] = []
        for _ in range(self.horizon):
            # Axes: stock, arriving order, demand, weekday, pending order, action.
            returns = profits[..., None, None, None] + np.roll(values, -1, axis=1)[next_stocks]
            q_values = np.einsum("wd,sadwox->swaox", demand_probabilities, returns) - self._compute_order_costs(orders)
            values = q_values.max(-1)
            actions_by_step.insert(0, q_values.argmax(-1))

        def create_memory(observations: np.ndarray) -> tuple:
            return *np.rint(observations).astype(int).T, 0, 0

        def update_memory(memory: tuple, actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray) -> tuple:
            *_, pending_orders = memory
            return *np.rint(observations).astype(int).T, pending_orders, actions

        return FunctionPolicy(
            create_memory=create_memory,
            select_actions=lambda memory, step: actions_by_step[step][memory],
            update_memory=update_memory,
        )

    def _apply_demand(self, stocks: np.ndarray, demands: np.ndarray, arriving_orders: np.ndarray) -> ArrayPair:
        """Return the next stocks, and the sales minus the holding costs, broadcast to the same shape."""
        sales = np.minimum(stocks, demands)
        next_stocks = np.minimum(stocks - sales + 4 * arriving_orders, self.capacity)
        return next_stocks, np.broadcast_to(sales - 0.1 * (stocks - sales), next_stocks.shape)

    def _compute_order_costs(self, actions: np.ndarray) -> np.ndarray:
        return 1.0 * (actions > 0) + 0.8 * actions


class Tracking:
    """Actions apply a force to hold a mass at position 0. Two sensors measure the position; the velocity is hidden."""

    horizon = 30
    action_count = 3
    category_counts = (0, 0)
    transition_matrix = np.array([[1, 1], [0, 0.9]])
    control_vector = np.array([0, 0.15])
    process_std = 0.06
    sensor_std = 0.3

    def sample_initial_state(self, episode_count: int, rng: np.random.Generator) -> ArrayPair:
        states = rng.normal(size=(episode_count, 2)) * [1, 0.2]
        return states, self._sample_observations(states, rng)

    def sample_transition(self, states: np.ndarray, actions: np.ndarray, rng: np.random.Generator) -> Transition:
        next_states = self._predict_states(states, actions)
        next_states[:, 1] += self.process_std * rng.normal(size=len(states))
        distances = np.minimum(np.abs(next_states[:, 0]), 3)
        costs = distances + 0.05 * (actions != 1) + 0.5 * rng.normal(size=len(states))
        return Transition(next_states, self._sample_observations(next_states, rng), -costs)

    def get_behavior_probabilities(self, observations: np.ndarray, step: int) -> np.ndarray:
        return compute_softmax(np.tanh(observations[:, :1]) * [0.5, 0, -0.5])

    def build_reference_policy(self) -> FunctionPolicy:
        """Apply a quantized linear controller to a Kalman filter, whose memory is (means, covariance)."""

        def apply_measurement(means: np.ndarray, covariance: np.ndarray, observations: np.ndarray) -> ArrayPair:
            gain = covariance[0] / (covariance[0, 0] + self.sensor_std**2 / 2)
            innovations = observations.mean(1) - means[:, 0]
            return means + np.outer(innovations, gain), covariance - np.outer(gain, covariance[0])

        def create_memory(observations: np.ndarray) -> ArrayPair:
            return apply_measurement(np.zeros((len(observations), 2)), np.diag([1, 0.04]), observations)

        def select_actions(memory: ArrayPair, step: int) -> np.ndarray:
            means, _ = memory
            return 1 - np.clip(np.rint(means @ [2.0, 6.0]), -1, 1).astype(int)

        def update_memory(
            memory: ArrayPair, actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray
        ) -> ArrayPair:
            means, covariance = memory
            process_covariance = np.diag([0, self.process_std**2])
            next_covariance = self.transition_matrix @ covariance @ self.transition_matrix.T + process_covariance
            return apply_measurement(self._predict_states(means, actions), next_covariance, observations)

        return FunctionPolicy(create_memory, select_actions, update_memory)

    def _predict_states(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return states @ self.transition_matrix.T + np.outer(actions - 1, self.control_vector)

    def _sample_observations(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return states[:, :1] + self.sensor_std * rng.normal(size=(len(states), 2))


class Targeting:
    """A contextual bandit with oblique decision boundaries, in which a memoryless policy is optimal."""

    horizon = 5
    action_count = 4
    category_counts = (0, 0, 0, 0, 3)
    weights = np.array([[0, 0, 0, 0], [0.5, -0.4, 0, 0], [-0.4, 0, 0.5, 0], [0, 0.4, -0.4, 0]])

    def sample_initial_state(self, episode_count: int, rng: np.random.Generator) -> ArrayPair:
        contexts = self._sample_contexts(episode_count, rng)
        return contexts, contexts

    def sample_transition(self, contexts: np.ndarray, actions: np.ndarray, rng: np.random.Generator) -> Transition:
        effects = self._compute_effects(contexts)[np.arange(len(actions)), actions]
        next_contexts = self._sample_contexts(len(actions), rng)
        rewards = effects + 2 * np.abs(contexts[:, 3]) + 1.5 * rng.normal(size=len(actions))
        return Transition(next_contexts, next_contexts, rewards)

    def get_behavior_probabilities(self, observations: np.ndarray, step: int) -> np.ndarray:
        return compute_softmax(observations[:, 3:4] * [0.5, 0, 0, -0.5])

    def build_reference_policy(self) -> FunctionPolicy:
        return FunctionPolicy(
            create_memory=lambda observations: observations,
            select_actions=lambda contexts, step: self._compute_effects(contexts).argmax(1),
            update_memory=lambda contexts, actions, observations, rewards: observations,
        )

    def _sample_contexts(self, episode_count: int, rng: np.random.Generator) -> np.ndarray:
        return np.column_stack([rng.normal(size=(episode_count, 4)), rng.integers(3, size=episode_count)])

    def _compute_effects(self, contexts: np.ndarray) -> np.ndarray:
        return contexts[:, :4] @ self.weights.T + 0.8 * np.outer(contexts[:, 4] == 0, [1, 0, 0, 0])


class Fraud:
    """An account is at risk after event 0 and then a high anomaly score, until event 1. Action 1 blocks a payment.

    The state is (risk levels, rows), and the rows are observed.
    """

    horizon = 25
    action_count = 2
    category_counts = (8, 0, 0)  # event type, anomaly score, amount

    def sample_initial_state(self, episode_count: int, rng: np.random.Generator) -> tuple[ArrayPair, np.ndarray]:
        rows = self._sample_rows(episode_count, rng)
        return self._create_state(rows), rows

    def sample_transition(self, state: ArrayPair, actions: np.ndarray, rng: np.random.Generator) -> Transition:
        fraud_probabilities = np.where(self._is_at_risk(state), 0.6, 0.03)
        losses = 4.0 * (rng.random(len(actions)) < fraud_probabilities)
        rows = self._sample_rows(len(actions), rng)
        return Transition(self._update_state(state, rows), rows, np.where(actions == 1, -0.7, -losses))

    def get_behavior_probabilities(self, observations: np.ndarray, step: int) -> np.ndarray:
        return compute_softmax(observations[:, 2:] * [0, 0.5] + [0, -1])

    def build_reference_policy(self) -> FunctionPolicy:
        return FunctionPolicy(
            create_memory=self._create_state,
            select_actions=lambda state, step: self._is_at_risk(state).astype(int),
            update_memory=lambda state, actions, rows, rewards: self._update_state(state, rows),
        )

    def _sample_rows(self, episode_count: int, rng: np.random.Generator) -> np.ndarray:
        return np.column_stack([rng.integers(8, size=episode_count), rng.normal(size=(episode_count, 2))])

    def _create_state(self, rows: np.ndarray) -> ArrayPair:
        return self._update_state((np.zeros(len(rows), int), rows), rows)

    def _update_state(self, state: ArrayPair, rows: np.ndarray) -> ArrayPair:
        risk_levels, _ = state
        events, anomaly_scores, _ = rows.T
        next_levels = np.where((risk_levels == 0) & (events == 0), 1, risk_levels)
        next_levels = np.where((risk_levels == 1) & (anomaly_scores > 0.3), 2, next_levels)
        return np.where(events == 1, 0, next_levels), rows

    def _is_at_risk(self, state: ArrayPair) -> np.ndarray:
        risk_levels, rows = state
        return (risk_levels == 2) & (rows[:, 2] > -0.3)
