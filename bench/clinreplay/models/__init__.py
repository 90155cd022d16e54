"""Models behind a tape: OpenAI-compatible servers, Anthropic, Python functions and scripted agents."""

from clinreplay.models.chat import connect, is_model_call, messages_of, reply_of
from clinreplay.models.config import ModelConfig, is_local, model_config, model_options, role_config

__all__ = [
    "ModelConfig",
    "connect",
    "is_local",
    "is_model_call",
    "messages_of",
    "model_config",
    "model_options",
    "reply_of",
    "role_config",
]
