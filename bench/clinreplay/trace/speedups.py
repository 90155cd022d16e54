"""orjson where it is installed, else None. It adds speed and changes no byte; pyproject.toml says who lacks it."""

try:
    import orjson
except ModuleNotFoundError:
    orjson = None  # type: ignore[assignment]

__all__ = ["orjson"]
