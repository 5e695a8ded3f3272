"""Which folder is the trash, the archive and so on."""

from collections.abc import Mapping, Set

from store.accounts.settings import Account
from store.actions.layout import Layout
from store.terms import Role

NAMED_ROLES = tuple(role for role in Role if role != Role.GONE)
DISCARDED = (Role.TRASH, Role.JUNK)
DISPOSABLE = (*DISCARDED, Role.DRAFTS)

# RFC 6154 and RFC 9979, with Gmail's older spellings.
_ATTRIBUTES = {f"\\{role}": role for role in ("archive", "sent", "drafts", "trash", "junk", "all", "snoozed")}
_ATTRIBUTES |= {"\\spam": "junk", "\\allmail": "all"}
VIRTUAL_ATTRIBUTES = frozenset({"\\all", "\\allmail", "\\flagged", "\\starred", "\\important"})

_NAMES = {
    "archive": "archive|archives|archiv|archivo|archivio|archief|arkiv|archiwum|arquivo|архив|アーカイブ|归档",
    "sent": "sent|sent items|sent messages|sent mail|gesendet|gesendete elemente|gesendete objekte|envoyés|"
    "éléments envoyés|enviados|elementos enviados|itens enviados|posta inviata|inviati|verzonden|verzonden items|"
    "skickat|wysłane|отправленные|送信済み|送信済みアイテム|已发送",
    "drafts": "drafts|draft|entwürfe|brouillons|borradores|rascunhos|bozze|concepten|utkast|kopie robocze|"
    "черновики|下書き|草稿箱",
    "trash": "trash|deleted items|deleted messages|bin|papierkorb|gelöschte elemente|corbeille|éléments supprimés|"
    "papelera|elementos eliminados|lixeira|cestino|prullenbak|verwijderde items|papperskorg|kosz|корзина|"
    "удаленные|ゴミ箱|已删除",
    "junk": "junk|spam|junk email|junk e-mail|junk mail|bulk mail|bulk|junk-e-mail|courrier indésirable|"
    "correo no deseado|posta indesiderata|ongewenste e-mail|skräppost|спам|迷惑メール|垃圾邮件",
    "snoozed": "snoozed",
}
_BY_NAME = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split("|"))}


def role_by_name(path: str, account: Account, layout: Layout, shared: bool = False) -> Role | None:
    return assign_roles({path: set()}, account, layout, {path} if shared else set()).get(path)


def assign_roles(
    attributes: Mapping[str, Set[str]], account: Account, layout: Layout, shared: Set[str]
) -> dict[str, Role]:
    """Path to role. The user's setting wins, then what the server advertises, then well-known names.

    Other users can read the `shared` folders, so one of those gets a role only from a setting that gives its path.
    """
    claims: list[tuple[int, int, str, str]] = []
    for path, advertised in attributes.items():
        if path == "INBOX":
            claims.append((0, 0, path, "inbox"))
        for named, name in account.roles.items():
            if name.lower() == path.lower():
                claims.append((1, path != name, path, named))
            elif path not in shared and layout.path_for_new(name).lower() == path.lower():
                claims.append((1, 2, path, named))
        if path in shared:
            continue
        claims += [(2, 0, path, _ATTRIBUTES[attribute]) for attribute in advertised if attribute in _ATTRIBUTES]
        if known := _BY_NAME.get(layout.short(path).lower()):
            claims.append((3, known[1], path, known[0]))
    roles: dict[str, Role] = {}
    for strength, _, path, role in sorted(claims):
        if path not in roles and role not in roles.values() and (strength < 2 or role not in account.roles):
            roles[path] = Role(role)
    return roles
