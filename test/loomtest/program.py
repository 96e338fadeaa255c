"""What a compilation starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Program:
    """A root kernel with its sources and configuration."""

    #: Each is a file, or the text of one.
    sources: tuple[Path | str, ...]
    root: str
    config: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Path | str, root: str, **config: object) -> "Program":
        return cls((source,), root, config)

    def texts(self) -> list[str]:
        return [each if isinstance(each, str) else each.read_text() for each in self.sources]

    def for_peer(self) -> "Program":
        """The same program in the earlier spelling, the only one that the pinned peer reads."""
        texts = (text.replace("multiple_of(", "mul(") for text in self.texts())
        return Program(tuple(texts), self.root, self.config)

    def command_line(self, folder: Path) -> list[str]:
        """The files, `--root` and `--config`. Sources that are text are written to `folder`."""
        files = []
        for index, source in enumerate(self.sources):
            if isinstance(source, str):
                files.append(folder / f"source{index}.loom")
                files[-1].write_text(source)
            else:
                files.append(source)
        bindings = (f"--config={key}={value}" for key, value in self.config.items())
        return [*map(str, files), f"--root={self.root}", *bindings]
