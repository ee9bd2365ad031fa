"""The reader's words for variables and levels. The report and the tables share them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from bayeslogit.analysis.result import Result
from bayeslogit.errors import DataError, did_you_mean, warn
from bayeslogit.reporting.numbers import exact


@dataclass(frozen=True)
class Labels:
    """Words for columns, and for their levels under keys such as ``race=1``."""

    given: Mapping[str, str] = field(default_factory=dict)

    def variable(self, name: str) -> str:
        return self.given.get(name, name)

    def covers(self, name: str) -> bool:
        """Whether there are words for a column or for any of its levels."""
        return any(key == name or key.startswith(f"{name}=") for key in self.given)

    def level(self, name: str, level: object) -> str:
        if isinstance(level, bool):
            usual = "Yes" if level else "No"
        else:
            usual = exact(level) if isinstance(level, float) else str(level)
        return self.given.get(f"{name}={level}") or self.given.get(f"{name}={usual}", usual)

    def term(self, term: str) -> str:
        """A column of a group term, such as ``urban[T.Y]``."""
        if match := re.fullmatch(r"(?:C\()?(\w+)\)?\[(?:T\.)?([^]]*)]", term):
            return f"{self.variable(match[1])}: {self.level(match[1], match[2])}"
        return "intercept" if term == "Intercept" else self.variable(term)


def labels_for(given: Mapping[str, str], fits: Iterable[Result], known: Iterable[str]) -> Labels:
    """The given labels, over those that the fits remember. `known` are the keys that would be used.

    One dict of labels may serve many models, so only a likely slip is worth a warning.
    """
    remembered, known = dict[str, str](), list(known)
    for fit in fits:
        remembered = dict(fit.design.labels) | remembered
        known += [fit.outcome.name, *fit.design.ids]
    for name, label in given.items():
        if not isinstance(name, str) or not isinstance(label, str):
            raise DataError(
                f"labels cannot hold {name!r}: {label!r}. Give text for a variable or for a level, "
                "as in {'race': 'Race', 'race=1': 'White'}."
            )
    unlabelled = [name for name in known if name not in remembered and name not in given]
    for name in given:
        alike = [other for other in unlabelled if other.count("=") == name.count("=")]
        if name not in known and (hint := did_you_mean(name, alike)):
            warn(f"labels names {name!r}, which is not in the model.{hint}")
    return Labels(remembered | dict(given))
