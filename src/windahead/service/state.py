"""What the parts of the service share."""

import threading
from dataclasses import dataclass, field

from windahead.fleet.fleet import Fleet
from windahead.service.deployment import Deployment
from windahead.service.live import LiveFleet


@dataclass
class ServiceState:
    """Changes happen one at a time, under `lock`. Readers need none: a fleet or an issued forecast never changes.

    Attributes:
        live: The fleet folder in memory. It is replaced when the farms or fleet.toml change.
        deployments: The models in service, by name.
        stopping: Set once, when the service closes.
    """

    live: LiveFleet
    deployments: dict[str, Deployment]
    lock: threading.RLock = field(default_factory=threading.RLock)
    stopping: threading.Event = field(default_factory=threading.Event)

    @property
    def fleet(self) -> Fleet:
        return self.live.fleet
