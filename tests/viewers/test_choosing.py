"""Mailcap entries, browsers, and the real programs that they start."""

import pytest

from store.attachments import NoViewer, attachment_viewer, link_viewer, page_viewer
from store.errors import ShepError
from store.mail.parse import parse
from store.viewers.running import Mode
from tests.mail.messages import part
from tests.support.viewers import attached, mail_with
from tests.support.world import World, eventually

PDF = attached("plan.pdf", "application/pdf")
PAGE = parse(part("<p>Hello<script>a</script>", "text/html"))
URL = "http://127.0.0.1:9/?a=$(touch${IFS}run)&b='c'"


@pytest.fixture
def store(tmp_path):
    (root := tmp_path / "Ana's mail").mkdir()
    world = World(root)
    yield world.store
    world.reopen()


@pytest.fixture
def viewer(store, machine):
    machine.install("show")

    def find(file=PDF, has_terminal=True):
        mail = parse(mail_with(file))
        return attachment_viewer(store, 1, mail, mail.attachments[0], has_terminal)

    return find


def test_the_first_entry_that_matches_and_passes_its_test_is_used(machine, viewer):
    machine.setenv("MAILCAPS", f"{machine.folder}/missing:{machine.folder}/mailcap")
    machine.mailcap(
        "# application/pdf; show comment; copiousoutput \\",
        "image/*; show image; copiousoutput",
        "application/pdf",
        "application/pdf; false; print=lpr %s",
        'application/pdf; show display; test=test -n "$DISPLAY"; copiousoutput',
        "Application/*; show 100\\% %t \\",
        "  \\; show second; Test = test -s %s; CopiousOutput",
        "*/*; show any; copiousoutput",
    )
    assert viewer().output() == "100%\napplication/pdf\nsecond"
    assert viewer(attached("a", "audio/ogg")).output() == "any"


def test_without_mailcaps_the_home_folder_has_the_file(machine, viewer, monkeypatch, private_home):
    monkeypatch.delenv("MAILCAPS")
    (private_home / ".mailcap").write_text("application; show home; copiousoutput")
    assert viewer().output() == "home"


def test_a_command_without_a_file_name_reads_the_file(machine, viewer):
    machine.mailcap("application/pdf; cat; copiousoutput")
    assert (
        viewer(attached("a.pdf", "application/octet-stream", b"b\bbold\x1b]0;title\x07 text")).output() == "bold text"
    )


@pytest.mark.parametrize("word", ["%s", "'%s'", '"%s"', "\\\\''' >&2\\; show %s"])
def test_the_file_has_the_templates_name_and_is_one_word(machine, viewer, store, word):
    machine.mailcap(f"application/pdf; show {word}; nametemplate=%s.ps; copiousoutput")
    printed = viewer(attached("Café plan", "application/pdf")).output()
    (copy,) = store.db.data_dir.glob("viewing/*/*")
    assert (printed, copy.name) == (str(copy), "Café_plan.ps")
    assert (copy.stat().st_mode & 0o777, copy.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_parameters_are_filled_in_and_are_never_options_or_paths(machine, viewer):
    machine.mailcap("*/*; show %{Charset} %{none} '%{none}' %{option} %{path} %t; copiousoutput")
    file = attached("a", "-a/b; charset=ISO-8859-1; option=--exec; path=/etc/passwd")
    assert viewer(file).output().split("\n") == ["ISO-8859-1", "", "", "_-exec", "_etc_passwd", "_a/b"]


@pytest.mark.parametrize(
    "command", ["show X", "show 'X'", 'show "X"', "sh -c 'show X'", 'eval "show X"', "show `show X`"]
)
def test_nothing_from_the_mail_is_run_however_the_entry_quotes_it(machine, tmp_path, command):
    line = command.replace("X", "%s %{name} %{other}")
    machine.install("show")
    machine.mailcap(f"*/*; {line}; test={line}; copiousoutput")
    code = "$(touch run)`touch run`;touch run;';touch run;'"
    mail = parse(mail_with(attached(code, f"a/b; name=\"{code}\"; other*=utf-8''%22%0Atouch%20run%0A%22")))
    world = World(tmp_path)
    assert "__touch_run" in attachment_viewer(world.store, 1, mail, mail.attachments[0], True).output()
    assert not (machine.folder / "run").exists()
    world.reopen()


def test_a_terminal_viewer_needs_a_terminal_and_with_no_display_every_viewer_gets_it(machine, viewer):
    machine.mailcap("application/pdf; less %s; needsterminal", "application/pdf; show %s")
    assert (viewer().name, viewer().mode) == ("less", Mode.TERMINAL)
    assert (viewer(has_terminal=False).name, viewer(has_terminal=False).mode) == ("show", Mode.BACKGROUND)
    machine.mailcap("application/pdf; show %s")
    assert viewer().mode == Mode.TERMINAL
    machine.setenv("DISPLAY", ":9")
    assert viewer().mode == Mode.BACKGROUND


def test_the_desktop_comes_after_personal_entries_and_before_the_systems(machine, viewer, monkeypatch):
    arguments = machine.install_recorder("xdg-open")
    machine.mailcap("application/pdf; show %s")
    machine.setenv("DISPLAY", ":9")
    assert viewer().name == "show"
    monkeypatch.setattr("store.viewers.mailcap.SYSTEM_FILES", [f"{machine.folder}/mailcap"])
    desktop = viewer(attached("$(a); b.pdf", "application/pdf"))
    desktop.start()
    assert eventually(arguments) == [desktop.target]
    assert desktop.target.endswith("/$(a); b.pdf")


def test_with_no_display_and_no_entry_it_says_what_helps_and_leaves_no_copy(machine, viewer, store):
    machine.install("xdg-open")
    with pytest.raises(NoViewer, match=r"there is no display.*~/.mailcap: application/pdf; PROGRAM %s"):
        viewer()
    assert list(store.db.data_dir.glob("viewing/*")) == []


def test_a_viewer_that_fails_hangs_or_never_stops_printing_is_told_of(machine, viewer, monkeypatch):
    monkeypatch.setattr("store.viewers.running.START_SECONDS", 20)
    machine.mailcap("application/pdf; echo No licence >&2 \\; exit 3")
    with pytest.raises(ShepError, match=r"ended with status 3\. No licence"):
        viewer(has_terminal=False).start()
    machine.mailcap("application/pdf; yes; copiousoutput")
    assert viewer().output().endswith("[Only the first 10 MB is shown.]")
    monkeypatch.setattr("store.viewers.running.OUTPUT_SECONDS", 0.05)
    machine.mailcap("application/pdf; sleep 60 | cat; copiousoutput")
    with pytest.raises(ShepError, match="sleep was stopped"):
        viewer().output()


def test_html_goes_to_a_browser_before_a_converter(machine, store):
    machine.mailcap("text/html; cat %s; copiousoutput")
    assert "<p>Hello</p>" in page_viewer(store, 1, PAGE, True).output()
    machine.install("lynx")
    assert page_viewer(store, 1, PAGE, True).name == "lynx"
    machine.mailcap("text/html; cat %s; copiousoutput", "text/html; browse %s; needsterminal")
    assert page_viewer(store, 1, PAGE, True).name == "browse"
    machine.install("mine")
    machine.setenv("BROWSER", "missing:mine --new")
    chosen = page_viewer(store, 1, PAGE, True)
    assert chosen.arguments == ["mine", "--new", chosen.target]


@pytest.mark.parametrize("name, content_type", [("a.txt", "text/html"), ("a.HTM", "image/png")])
def test_attached_html_is_made_safe_too(machine, viewer, name, content_type):
    machine.mailcap("text/html; cat %s; copiousoutput")
    assert '<p>Bill<img alt="a"></p>' in viewer(attached(name, content_type, b"<p>Bill<img src=//a alt=a>")).output()


def test_a_link_reaches_its_browser_whole_and_never_through_a_shell(machine):
    with pytest.raises(NoViewer, match="open it yourself"):
        link_viewer(URL, True)
    machine.install("w3m")
    assert link_viewer(URL, True)[1:3] == (["w3m", URL], Mode.TERMINAL)
    arguments = machine.install_recorder("mine")
    machine.setenv("BROWSER", "sh -c 'mine %s':mine --url=%s")
    link_viewer(URL, False).start()
    assert eventually(arguments) == [f"--url={URL}"]
