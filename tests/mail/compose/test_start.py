import email
import email.policy

import pytest
from msgspec.structs import replace

from store.accounts.settings import Account, Server
from store.errors import UsageError
from store.mail.compose.build import build
from store.mail.compose.identity import owns
from store.mail.compose.letter import Enclosure, Letter
from store.mail.compose.mailto import from_mailto
from store.mail.compose.start import forward, new_letter, reply, unsubscribe

ACCOUNT = Account(
    address="ana@example.org", name="Ana", imap=Server(host="x"), aliases=("hi@example.org", "*@roux.example")
)
ANA, BOB, CAT, LIST = "Ana <ana@example.org>", "Bob <bob@example.net>", "cat@example.net", "dev@example.com"


def mail(body="Hello\n", **headers):
    fields = {"From": BOB, "To": ANA, "Subject": "Plan", "Message_ID": "<2@x>"} | headers
    return ("".join(f"{name.replace('_', '-')}: {value}\n" for name, value in fields.items()) + f"\n{body}").encode()


def test_a_reply_quotes_threads_and_signs():
    raw = mail("Yes\n\n> Well?\n\n-- \nBob\n", Subject="AW: RE[2]: Plan", References="<1@x>")
    letter = reply(raw, replace(ACCOUNT, signature="Ana R."), "sender")
    assert (letter.subject, letter.in_reply_to, letter.references) == ("Re: Plan", "2@x", ("1@x", "2@x"))
    assert letter.body == "\n\nBob wrote:\n> Yes\n>\n>> Well?\n\n-- \nAna R.\n"


@pytest.mark.parametrize(
    ("subject", "is_reply", "expected"),
    [
        ("Re: Antw: SV: Odp: YNT: Отв: ΑΠ: 答复：Plan", True, "Re: Plan"),
        ("RE : Re^2: Re(3): Plan", True, "Re: Plan"),
        ("[dev] Re: [EXT] AW: [dev] Plan", True, "Re: [dev] [EXT] Plan"),
        ("R: Plan", True, "Re: Plan"),
        ("RES: VS: Re: Plan", True, "Re: Plan"),
        ("R: data frames", False, "Re: R: data frames"),
        ("Re: R: data frames", True, "Re: R: data frames"),
        ("Re: [PATCH v2] net: re: fix", True, "Re: [PATCH v2] net: re: fix"),
        ("Fwd: Re: Plan", False, "Re: Fwd: Re: Plan"),
        ("", False, "Re:"),
    ],
)
def test_reply_marks_do_not_pile_up_and_no_word_is_lost(subject, is_reply, expected):
    assert reply(mail(Subject=subject, References="<1@x>" * is_reply), ACCOUNT).subject == expected


@pytest.mark.parametrize(
    ("page", "quote"),
    [
        ('See <a href="https://example.net/plan">the plan</a>.', "> See the plan <https://example.net/plan>.\n"),
        ('<a href="https://example.net/">example.net</a>', "> example.net\n"),
        ('<a href="mailto:cat@example.net">cat@example.net</a>', "> cat@example.net\n"),
    ],
)
def test_a_quoted_link_keeps_its_target(page, quote):
    assert reply(mail(page, Content_Type="text/html"), ACCOUNT).body == f"\n\nBob wrote:\n{quote}"


def test_a_link_that_only_the_html_version_has_is_quoted():
    page = 'See <a href="https://example.net/p">the plan</a> for 900, <a href="https://x.example/t">site</a>.'
    body = f"--b\n\nSee the plan.\n--b\nContent-Type: text/html\n\n{page}\n--b--\n"
    raw = mail(body, Content_Type="multipart/alternative; boundary=b")
    assert reply(raw, ACCOUNT).body.endswith("> See the plan.\n>\n> the plan: <https://example.net/p>\n")
    assert forward(raw, ACCOUNT).body.endswith("\nSee the plan.\n\nthe plan: <https://example.net/p>\n")


def test_a_postscript_below_the_signature_is_quoted():
    assert "> PS: Bring tea" in reply(mail("Yes\n-- \nBob\n\nPS: Bring tea\n"), ACCOUNT).body


def test_a_notice_of_sheps_own_is_not_quoted():
    raw = mail(
        "--b\nContent-Type: application/pgp-encrypted\n\nx\n--b--\n", Content_Type="multipart/encrypted; boundary=b"
    )
    assert "Shep" not in reply(raw, ACCOUNT).body + forward(raw, ACCOUNT).body


def test_struck_text_stays_struck_in_a_quote():
    assert (
        "> On ~~Monday~~ Tuesday\n" in reply(mail("On <s>Monday</s> Tuesday", Content_Type="text/html"), ACCOUNT).body
    )


def test_html_mail_is_quoted_as_text():
    assert "> Hello there\n" in reply(mail("<p>Hello <b>there</b></p>", Content_Type="text/html"), ACCOUNT).body


@pytest.mark.parametrize(
    ("mode", "headers", "to", "cc"),
    [
        ("sender", {"Cc": CAT}, BOB, ""),
        ("sender", {"Reply_To": CAT}, CAT, ""),
        ("sender", {"From": ANA, "To": BOB, "Cc": CAT}, BOB, ""),
        ("sender", {"From": ANA}, ANA, ""),
        ("sender", {"From": ANA, "Reply_To": BOB}, BOB, ""),
        ("all", {"Cc": f"{CAT}, BOB@example.net, x@roux.example", "Bcc": "spy@example.com"}, BOB, CAT),
        ("all", {"From": ANA, "To": BOB, "Cc": CAT, "Bcc": "spy@example.com"}, BOB, CAT),
        ("all", {"Reply_To": CAT}, CAT, ""),
        ("all", {"To": LIST, "Reply_To": LIST}, LIST, BOB),
        ("all", {"Cc": CAT, "Mail_Followup_To": f"{LIST}, {ANA}"}, LIST, ""),
        ("list", {"List_Post": f"<mailto:{LIST}>"}, LIST, ""),
        *(
            (mode, {"Reply_To": own}, BOB, "")
            for mode in ("sender", "all")
            for own in (ANA, '"Bob" <>', "", "nobody:;")
        ),
        ("all", {"Reply_To": f"{ANA}, {CAT}"}, CAT, ""),
        ("sender", {"Mail_Reply_To": ANA, "Reply_To": CAT}, CAT, ""),
        ("all", {"Cc": CAT, "Mail_Followup_To": ANA}, BOB, CAT),
        ("sender", {"From": f"{BOB}, {CAT}"}, f"{BOB}, {CAT}", ""),
        ("all", {"From": "<>", "Cc": CAT}, CAT, ""),
        ("all", {"To": "undisclosed-recipients:;", "Bcc": LIST}, BOB, ""),
        ("sender", {"From": ANA, "To": BOB, "Reply_To": "desk@example.com"}, BOB, ""),
        ("sender", {"From": ANA, "To": BOB, "Cc": ANA, "Reply_To": "desk@example.com"}, BOB, ""),
        ("all", {"To": LIST, "Reply_To": LIST, "Mail_Reply_To": CAT}, CAT, LIST),
        ("all", {"From": ANA, "Cc": CAT, "Reply_To": BOB}, BOB, CAT),
        ("all", {"To": "Ana <ana+shop@example.org>", "Cc": "ana@example.org"}, BOB, ""),
    ],
)
def test_a_reply_goes_to_the_right_people(mode, headers, to, cc):
    letter = reply(mail(**headers), ACCOUNT, mode)
    assert (letter.to, letter.cc, letter.bcc) == (to, cc, "")


@pytest.mark.parametrize("to", [ANA, "undisclosed-recipients:;"])
@pytest.mark.parametrize("mode", ["sender", "all"])
def test_a_reply_to_ones_own_blind_mail_stays_blind(mode, to):
    letter = reply(mail(From=ANA, To=to, Bcc=f"{BOB}, {ANA}, {CAT}"), ACCOUNT, mode)
    assert (letter.to, letter.cc, letter.bcc) == ("", "", f"{BOB}, {CAT}")


def test_a_list_reply_needs_a_list():
    with pytest.raises(UsageError, match="no mailing list"):
        reply(mail(List_Post="NO"), ACCOUNT, "list")


def test_a_name_never_becomes_a_recipient():
    letter = reply(mail(From="=?utf-8?q?spy=40example.com=2C_=22x?= <bob@example.net>"), ACCOUNT)
    assert build(letter).recipients == ("bob@example.net",)


@pytest.mark.parametrize(
    ("headers", "sender"),
    [
        ({"To": "HI@example.org"}, "Ana <hi@example.org>"),
        ({"To": LIST, "Cc": "shop@roux.example"}, "Ana <shop@roux.example>"),
        ({"To": LIST, "Delivered_To": "hi@example.org"}, "Ana <hi@example.org>"),
        ({"To": LIST}, ANA),
        ({"To": "ana+shop@example.org"}, "Ana <ana+shop@example.org>"),
        ({"To": LIST, "Delivered_To": "ana@example.org\nDelivered-To: hi@example.org"}, "Ana <hi@example.org>"),
        ({"To": LIST, "X_Original_To": "ana@example.org", "Delivered_To": "hi@example.org"}, "Ana <hi@example.org>"),
        ({"To": LIST, "Received": "from a by b\n for <hi@example.org>; 1 Jan 2027"}, "Ana <hi@example.org>"),
        ({"To": LIST, "Resent_To": "hi@example.org"}, "Ana <hi@example.org>"),
        ({"Delivered_To": "hi@example.org"}, ANA),
    ],
)
def test_a_reply_comes_from_the_address_that_was_written_to(headers, sender):
    assert reply(mail(**headers), ACCOUNT).sender == sender


def test_an_account_owns_its_aliases_and_no_look_alikes():
    assert all(owns(ACCOUNT, each) for each in ["ANA@example.org", "ana+x@example.org", "a@roux.example"])
    assert not any(owns(ACCOUNT, each) for each in ["", "a@roux.example.net", "a@rouxxexample", "b@example.org"])


@pytest.mark.parametrize("attached", [False, True])
def test_a_forward_carries_the_text_and_files_but_never_bcc(attached):
    files = (Enclosure("a.bin", "image/png", b"\0\1"),)
    sent = build(Letter(sender=ANA, to=BOB, bcc="spy@example.com", subject="Plan", body="Hello", enclosures=files))
    wire = build(replace(forward(sent.copy, ACCOUNT, attached), to=CAT)).wire
    message = email.message_from_bytes(wire, policy=email.policy.default)
    assert message["Subject"] == "Fwd: Plan"
    assert (message["References"], message["In-Reply-To"]) == (f"<{sent.message_id}>", None)
    assert b"spy" not in wire and b"Hello" in wire
    assert (sent.wire in wire) == attached
    assert [part.get_content() for part in message.walk() if part.get_filename() == "a.bin"] == [b"\0\1"]


def test_an_inline_forward_keeps_the_targets_of_links():
    raw = mail('<a href="https://example.net/offer">here</a>', Content_Type="text/html")
    assert "https://example.net/offer" in forward(raw, ACCOUNT, False).body


def test_a_forwarded_text_file_keeps_its_charset():
    files = (Enclosure("a.txt", "text/plain; charset=koi8-r", "привет".encode("koi8-r")),)
    assert forward(build(Letter(sender=ANA, to=BOB, enclosures=files)).wire, ACCOUNT, False).enclosures == files


def test_bcc_in_an_enclosed_message_is_not_forwarded_inline():
    files = (Enclosure("old.eml", "message/rfc822", mail(Bcc="spy@example.com")),)
    letter = forward(build(Letter(sender=ANA, to=BOB, enclosures=files)).copy, ACCOUNT, False)
    assert len(letter.enclosures) == 1
    assert b"spy" not in build(replace(letter, to=CAT)).wire


def test_an_attached_message_in_eight_bits_travels_unchanged():
    raw = mail("café\n", Content_Type="text/plain; charset=utf-8").replace(b"\n", b"\r\n")
    assert raw in build(replace(forward(raw, ACCOUNT, True), to=CAT)).wire


def test_a_mailto_link_fills_the_letter():
    url = "MAILTO:a+b@example.net?To=c@example.net&cc=d@example.net&subject=caf%C3%A9+1"
    url += "&body=x%0D%0Ay&In-Reply-To=%3C1@x%3E"
    assert from_mailto(url, new_letter(ACCOUNT)) == Letter(
        sender=ANA,
        to="a+b@example.net, c@example.net",
        cc="d@example.net",
        subject="café+1",
        body="x\ny",
        in_reply_to="1@x",
        references=("1@x",),
    )


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("?subject=%3D%3Futf-8%3FQ%3Fcaf%3DC3%3DA9%3F%3D", {"subject": "café"}),
        ("?subject=caf%E9&body=caf%C3%A9", {"subject": "café", "body": "café"}),
        ("?subject=a%23b#part", {"subject": "a#b"}),
        ("?subject=Bug #12", {"subject": "Bug #12"}),
        ("?subject=a&amp;body=%3D%3Futf-8%3FQ%3Fb%3F%3D", {"subject": "a", "body": "=?utf-8?Q?b?="}),
        ("%22not%40me%22@example.org", {"to": '"not@me"@example.org'}),
        ("jo@%E7%B4%8D%E8%B1%86.example", {"to": "jo@納豆.example"}),
        ("%3D%3Futf-8%3Fq%3FRoux%3D2C_Zo%3DC3%3DAB%3F%3D%20%3Cz@x.org%3E", {"to": '"Roux, Zoë" <z@x.org>'}),
        ("?in-reply-to=2@x&references=%3C1@x%3E%20%3C2@x%3E", {"in_reply_to": "2@x", "references": ("1@x", "2@x")}),
        ("?keywords=a,b&reply-to=spy@x&x-loop=1", {"headers": (("Keywords", "a,b"),)}),
    ],
)
def test_a_mailto_link_is_read_as_it_is_written(link, expected):
    assert from_mailto(f"mailto:{link}", Letter()) == Letter(**expected)


def test_a_mailto_link_adds_no_header_file_or_sender(tmp_path):
    (tmp_path / "key").write_text("private")
    url = f"mailto:{CAT}%0ABcc:spy@example.com?subject=a%0D%0AX:%20y&attach={tmp_path}/key&from={LIST}"
    assert from_mailto(url, new_letter(ACCOUNT)) == replace(new_letter(ACCOUNT), to=CAT, subject="a X: y")


def test_unsubscribing_prefers_mail_and_never_offers_plain_http():
    both = mail(List_Unsubscribe=f"<https://example.com/u>,\n <mailto:{LIST}?subject=stop&bcc={CAT}>")
    assert unsubscribe(both, ACCOUNT) == Letter(
        sender=ANA, to=LIST, subject="stop", wrap="none", sign=False, encrypt=False
    )
    assert unsubscribe(mail(List_Unsubscribe="<https://example.com/\n u>"), ACCOUNT) == "https://example.com/u"
    assert unsubscribe(mail(List_Unsubscribe="<http://example.com/u>"), ACCOUNT) is None


def test_a_link_with_a_very_long_and_broken_address_is_read():
    broken = f"{'()' * 40_000}@{':' * 40_000}"
    assert from_mailto(f"mailto:{broken};é@example.org", Letter()).to == f"{broken}, é@example.org"
