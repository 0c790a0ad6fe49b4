"""What can be read of one stream, whether it is a monitor's or a fleet's."""

from typing import Any

from openmonitor import messages
from openmonitor.engine import outliers
from openmonitor.events import Event
from openmonitor.settings import Settings
from openmonitor.store import Store


def model_name(store: Store, slot: int) -> str:
    record = store.streams[slot]
    if store.profiles[record["profile"]].rule != "anytime":
        return "AR(1)"
    parts = [f"AR({record['model']['used']})" + (" of the rate" if record["counter"]["active"] else "")]
    if record["line"]["active"]:
        parts.append("trend")
    if record["seasonal"]:
        tables = store.tables[slot]
        cycles = tables["cycles"][: tables["slots"]]
        parts += [messages.cycle_name(float(c["period"]), bool(c["counted"])) for c in cycles if c["active"]]
    if record["volatile"]:
        parts.append("volatility")
    elif record["restless"] and not record["lacking"]:
        parts.append("past range")
    return " + ".join(parts)


class Stream:
    """It holds a store and a slot, never a view of a record, since growth moves the arrays."""

    def __init__(self, store: Store, slot: int) -> None:
        self._store, self._slot = store, slot

    def _field(self, name: str) -> Any:
        return self._store.streams[name].item(self._slot)

    @property
    def settings(self) -> Settings:
        profile: int = self._field("profile")
        return self._store.profiles[profile]

    @property
    def epsilon(self) -> float:
        """The weight on "none of these models is right"."""
        return float(self._field("epsilon"))

    @property
    def surprise(self) -> float:
        """One less the two-sided tail probability of the last value that was not missing."""
        return float(self._field("surprise"))

    @property
    def count(self) -> int:
        """Values that were not missing."""
        return int(self._field("count"))

    @property
    def missing(self) -> int:
        return int(self._field("index")) - self.count

    @property
    def alert(self) -> Event | None:
        """The alert that is still open; a warning, if there is one."""
        found = filter(None, (self._store.alerts.get((self._slot, extension)) for extension in (False, True)))
        return min(found, key=lambda alert: alert.severity != "warning", default=None)

    @property
    def alerting(self) -> bool:
        """Whether a warning is open."""
        alert = self.alert
        return alert is not None and alert.severity == "warning"

    @property
    def learning(self) -> bool:
        """A young stream warns only of the unmistakable."""
        return self.settings.rule == "anytime" and self.count < outliers.LEARNING

    @property
    def model(self) -> str:
        """The model in force, such as "AR(2) + daily cycle"."""
        return model_name(self._store, self._slot)

    def __repr__(self) -> str:
        state = "alerting" if self.alerting else "learning" if self.learning else "watching"
        return f"<{type(self).__name__} {self.model}: {self.count:,} values, ε={self.epsilon:.3f}, {state}>"
