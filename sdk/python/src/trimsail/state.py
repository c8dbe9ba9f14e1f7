"""A little data that outlives the call, kept in the target's checkpoint. Each change costs a write."""

import json
from typing import Any

from wit_world.imports import state as host


def load() -> Any:
    """What was saved last, or None. State that is not JSON counts as none."""
    try:
        return json.loads(host.load() or "null")
    except ValueError:
        return None


def save(value: object) -> None:
    """Replaces the state with a value's JSON. It is kept only if the call returns a decision."""
    host.save(json.dumps(value, separators=(",", ":"), allow_nan=False))


def load_text() -> str | None:
    """What was saved last, as text."""
    return host.load()


def save_text(text: str) -> None:
    """Replaces the state with text."""
    host.save(str(text))


def clear() -> None:
    """Removes the state."""
    host.save(None)
