"""The public path of `harvest_assets.models.protocol`."""

from harvest_assets.models.protocol import (
    MAX_TOKENS,
    AnswerFault,
    Billing,
    Fault,
    ModelExtractor,
    Reply,
    Request,
    ServiceFault,
    SmallContext,
    Usage,
    Wait,
    Window,
    schema_text,
    strict_schema,
)

__all__ = [
    "MAX_TOKENS",
    "AnswerFault",
    "Billing",
    "Fault",
    "ModelExtractor",
    "Reply",
    "Request",
    "ServiceFault",
    "SmallContext",
    "Usage",
    "Wait",
    "Window",
    "schema_text",
    "strict_schema",
]
