"""`shep status`."""

import msgspec

from shep_cli import output, session, shapes
from shep_cli.options import Account
from store.reader.activity import AccountStatus, Activity


def status(account: Account = None) -> None:
    """Say how each account stands, without touching the network."""
    accounts = Activity(session.open_store(account)).accounts()
    if output.wants_json():
        output.document({"accounts": [_shape(each) for each in accounts]})
        return
    for each in accounts:
        output.lines([f"{each.name}: {_summary(each)}"])
        if each.problem:
            output.line(f"  {each.problem}")


def _shape(account: AccountStatus) -> shapes.Json:
    shape = msgspec.structs.asdict(account)
    del shape["id"]
    return shape | {"last_sync": shapes.timestamp(account.last_sync), "retry_at": shapes.timestamp(account.retry_at)}


def _summary(account: AccountStatus) -> str:
    counts = {
        "in the outbox": account.outbox,
        "pending": account.pending,
        "held": account.held,
        "failed": account.failed,
        "to review": account.needs_review,
    }
    parts = [f"{account.unread:,} unread", *(f"{count:,} {what}" for what, count in counts.items() if count)]
    if account.to_download:
        parts.append(f"{account.downloaded:,} of {account.to_download:,} downloaded")
    parts.append("never synced" if account.last_sync is None else f"synced {output.age(account.last_sync)}")
    return ", ".join(parts if account.enabled else [*parts, "disabled"])
