"""Showing a file or a link from the command line: in another program, or as a picture in the terminal."""

import shutil
import sys

from shep_cli import output
from store.mail.parse import Attachment
from store.viewers.running import Mode, Viewer


def has_terminal() -> bool:
    """Whether a viewer may take over the terminal."""
    return sys.stdin.isatty() and sys.stdout.isatty() and not output.wants_json()


def view(viewer: Viewer) -> None:
    """Runs the viewer in the way that it needs, and prints the result."""
    if viewer.mode == Mode.TERMINAL:
        viewer.run_on_terminal()
    elif viewer.mode == Mode.OUTPUT:
        text = viewer.output()
        output.result({"opened": viewer.target, "text": text}, text)
    else:
        viewer.start()
        output.result({"opened": viewer.target}, f"Opened {viewer.target}")


def draw_picture(attachment: Attachment) -> None:
    # Pillow and Rich are slow to load, and textual-image must wait for `find_graphics`.
    from rich.console import Console

    from shep_tui.graphics import find_graphics, fitted
    from store.viewers.pictures import read_picture

    image, graphics, console = read_picture(attachment).image, find_graphics(), Console()
    from textual_image.renderable import HalfcellImage, SixelImage, TGPImage, UnicodeImage

    blocks = UnicodeImage if console.no_color else HalfcellImage
    drawing = SixelImage if graphics == "sixel" else TGPImage if graphics == "kitty" else blocks
    columns, rows = shutil.get_terminal_size()
    console.print(drawing(image, *fitted(image.size, (columns, rows - 2), graphics)))
