"""The package's version changes with each release."""

import re
import tomllib
import zipfile

from support.data import ROOT

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]


def numbers(version):
    return tuple(map(int, version.split(".")))


def test_the_changelog_opens_with_the_package_s_version():
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    headings = re.findall(r"(?m)^## (\S+)", changelog)
    assert headings[0] == VERSION, "Give pyproject.toml and CHANGELOG.md the same version."
    versions = [numbers(one) for one in headings if re.fullmatch(r"\d+\.\d+\.\d+", one)]
    assert versions == sorted(set(versions), reverse=True)


def test_the_version_is_later_than_that_of_every_pinned_release():
    pinned = []
    for path in ROOT.glob("tests/release/*.zip"):
        with zipfile.ZipFile(path) as archive:
            pinned.append(archive.read("requirements.txt").decode().removeprefix("evenhand=="))
    assert numbers(VERSION) > max(map(numbers, pinned)), "Raise the version in pyproject.toml."
