"""Every scenario, in the order in which they run."""

from .failures import ABUSE, DEATH, MEMORY
from .policies import HOT_KEY, NEAR_CACHE, POLICIES, RESIZE, STAMPEDE
from .scale import METRICS, SCALE
from .speed import CLUSTER, CORE, INTERFACES, TLS

_ALL = (
    CORE, INTERFACES, CLUSTER, TLS, POLICIES, NEAR_CACHE, HOT_KEY, STAMPEDE, RESIZE, DEATH, ABUSE, MEMORY, METRICS,
    SCALE,
)
SCENARIOS = {scenario.name: scenario for scenario in _ALL}
