"""Files where a mistake costs more than their history shows. They are known by whole words of their paths."""

import re

from msgspec import Struct

from pal.index.kinds import Kind, kind_of

_BOUNDARIES = {
    "auth": (
        "auth authn authz authentication authorization authorisation login logout oauth sso saml jwt csrf acl rbac "
        "password passwords permission permissions credential credentials",
        "a mistake can let the wrong person in",
    ),
    "config": ("config configs configuration conf settings env dockerfile", "it can change every environment at once"),
    "db": (
        "db database databases migration migrations schema schemas sql orm prisma alembic",
        "stored data outlives a revert",
    ),
    "api": (
        "api apis endpoint endpoints route routes router controller controllers graphql openapi swagger grpc proto",
        "other programs depend on it",
    ),
    "payments": (
        "payment payments billing invoice invoices refund refunds stripe paypal checkout subscriptions",
        "a mistake moves money",
    ),
    "jobs": (
        "job jobs worker workers queue queues cron crontab scheduler celery sidekiq",
        "it runs with nobody watching",
    ),
}


class Boundary(Struct, frozen=True):
    label: str
    reason: str

    @property
    def stake(self) -> str:
        return _BOUNDARIES[self.label][1]


def boundaries_of(path: str) -> list[Boundary]:
    if kind_of(path) in (Kind.TEST, Kind.DOCUMENT):
        return []
    words = [word.lower() for word in re.findall(r"OAuth|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", path)]
    return [
        Boundary(label, f'{path} has "{word}" in its path: {why}')
        for label, (known, why) in _BOUNDARIES.items()
        if (word := next((each for each in words if each in known.split()), None))
    ]
