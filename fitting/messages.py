"""Collects what a run has to tell the user. Warnings are also logged as they arise."""

import logging
from dataclasses import dataclass, field

logger = logging.getLogger("fitting")


@dataclass
class Messages:
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # choices made for the user

    def warn(self, *texts: str) -> None:
        for text in texts:
            if text not in self.warnings:
                self.warnings.append(text)
                logger.warning("%s", text)

    def warn_first(self, *texts: str) -> None:
        """For a cause that explains the other warnings."""
        self.warn(*texts)
        self.warnings.sort(key=lambda text: text not in texts)

    def note(self, *texts: str) -> None:
        self.notes.extend(text for text in dict.fromkeys(texts) if text not in self.notes)
