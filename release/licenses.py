"""Gathers the licence of everything in a package that other people wrote."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from .workspace import ROOT, Crate, PackagingError, output_of

LICENSE_FILE = re.compile(r"(UN)?LICEN[CS]E|COPYING|COPYRIGHT|NOTICE", re.IGNORECASE)
#: The texts that Debian's copyright files refer to and do not repeat.
COMMON = Path("/usr/share/common-licenses")


def _debian_package(file: Path) -> str:
    """The name and version of the package that installed a file."""
    # With a merged /usr, dpkg knows some files under /lib and some under /usr/lib.
    pattern = "*" + str(file.resolve()).removeprefix("/usr")
    owner = output_of("dpkg-query", "--search", pattern).split(": ")[0]
    return output_of("dpkg-query", "--show", "--showformat=${Package} ${Version}", owner)


def _debian_files(package: str) -> list[Path]:
    notice = Path("/usr/share/doc", package.split()[0], "copyright")
    named = set(re.findall(rf"{COMMON}/([\w.-]*\w)", notice.read_text()))
    return [notice, *(COMMON / name for name in named if (COMMON / name).exists())]


def _crate_files(crate: Crate) -> list[Path]:
    files = [it for it in crate.folder.iterdir() if LICENSE_FILE.match(it.name) and it.is_file()]
    if files:
        return files
    # The Apache licence is the same for every work, whereas MIT's and BSD's name their holders.
    if "Apache-2.0" in re.split(" OR |/", crate.license or ""):
        return [COMMON / "Apache-2.0"]
    raise PackagingError(f"the crate {crate.name} has no licence file to ship")


def gather(folder: Path, libraries: Iterable[Path], crates: Iterable[Crate]) -> None:
    """Fills `folder` with our licence, and a folder for each work that is bundled or linked in."""
    packages = set(map(_debian_package, libraries))
    works = {package: _debian_files(package) for package in packages}
    works |= {f"rust-{it.name} {it.version}": _crate_files(it) for it in crates}
    rust = Path(output_of("rustc", "--print", "sysroot").strip(), "share/doc/rust")
    version = output_of("rustc", "--version").split()[1]
    works[f"rust-std {version}"] = [rust / "COPYRIGHT-library.html"]

    for work, files in works.items():
        destination = folder / re.sub(r" (\d+:)?", "_", work)
        destination.mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, destination / file.name)
    shutil.copyfile(ROOT / "LICENSE", folder / "LICENSE")
