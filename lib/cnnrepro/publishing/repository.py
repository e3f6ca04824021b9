"""The URLs that follow from the GitHub repository named in `_config.yml`."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from cnnrepro.errors import StudyError

# Colab opens only `.ipynb` files in a repository. CI writes this branch, which is the main branch plus those files.
NOTEBOOK_BRANCH = "notebooks"


@dataclass(frozen=True)
class Repository:
    """A repository on GitHub."""

    owner: str
    name: str

    @classmethod
    def parse_url(cls, url: str) -> Self:
        """Return the repository at `url`, or raise `StudyError` if that is not a GitHub repository's URL."""
        if match := re.fullmatch(r"https://github\.com/([\w-]+)/([\w.-]+?)(?:\.git)?/?", url):
            return cls(match[1], match[2])
        raise StudyError(f"repository.url in _config.yml must be https://github.com/OWNER/NAME, not {url!r}.")

    @property
    def book_url(self) -> str:
        """The URL at which GitHub Pages serves the book."""
        site = f"{self.owner.lower()}.github.io"
        return f"https://{site}/" if self.name.lower() == site else f"https://{site}/{self.name}/"

    @property
    def pip_requirement(self) -> str:
        """The pip argument that installs the version of cnnrepro that the notebooks were generated from."""
        return f"git+https://github.com/{self.owner}/{self.name}@{NOTEBOOK_BRANCH}"

    def get_launch_urls(self, page: str) -> dict[str, str]:
        """Return the URLs that open the notebook of `page`, keyed by the name of the service."""
        repository, path = f"{self.owner}/{self.name}", quote(f"{page}.ipynb")
        return {
            "Colab": f"https://colab.research.google.com/github/{repository}/blob/{NOTEBOOK_BRANCH}/{path}",
            "Binder": f"https://mybinder.org/v2/gh/{repository}/{NOTEBOOK_BRANCH}?urlpath=lab/tree/{path}",
        }
