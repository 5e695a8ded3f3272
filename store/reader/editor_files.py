"""The files that letters are edited in. See `store.producer.editor`."""

from pathlib import Path

from store.disk.store import Store


def editor_files(store: Store, suffix: str = ".eml") -> list[Path]:
    """Those of editors that are still open, or whose terminal went away."""
    folders = store.config.data_dir, store.config.state_dir  # The app of Shep 0.1 may have left text in the second.
    return sorted({path for folder in folders for path in (folder / "editing").glob(f"*{suffix}")})
