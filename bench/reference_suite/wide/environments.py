"""The wide environments. Each requires a different kind of state."""

from collections.abc import Callable

from reference_suite.wide.latent_models import build_maintenance, build_regimes, build_treatment, build_tutor
from reference_suite.wide.simulation import WideEnvironment
from reference_suite.wide.structured_models import Checkout, Fraud, Inventory, Notifications, Targeting, Tracking

ENVIRONMENTS: dict[str, Callable[[], WideEnvironment]] = {
    "maintenance": lambda: WideEnvironment(build_maintenance(), distractor_count=9),
    "tutor": lambda: WideEnvironment(build_tutor(), distractor_count=8),
    "treatment": lambda: WideEnvironment(build_treatment(), distractor_count=10),
    "regimes": lambda: WideEnvironment(build_regimes(), distractor_count=8),
    "notifications": lambda: WideEnvironment(Notifications(), distractor_count=9),
    "checkout": lambda: WideEnvironment(Checkout(), distractor_count=15),
    "inventory": lambda: WideEnvironment(Inventory(), distractor_count=6),
    "tracking": lambda: WideEnvironment(Tracking(), distractor_count=4),
    "targeting": lambda: WideEnvironment(Targeting(), distractor_count=25),
    "fraud": lambda: WideEnvironment(Fraud(), distractor_count=9),
}
