"""`cnnrepro init`, and the other commands inside the study that it writes."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from urllib.parse import unquote

import pytest
import yaml
from bs4 import BeautifulSoup
from PIL import Image

from cnnrepro import load_records
from cnnrepro.data.loading import get_data_directory
from cnnrepro.papers.registry import get_paper
from cnnrepro.paths import STUDY_DIRECTORY
from cnnrepro.training.probe import compute_probe
from tests.helpers.browser import collect_page_errors, list_broken_links, list_pages
from tests.helpers.command import run_cli
from tests.helpers.factories import make_record, make_run, store_documents
from tests.publishing.test_book_builder import parse_article, read_files

MARKUP = "*R&D* <b id=x>$1$</b> `a` {{ b }}"
BUILT_IN_PHRASES = ("five", "language model", "lost every", "Chinese", "published ones", "LeNet", "ositive control")


@pytest.fixture
def study_directory(tmp_path, monkeypatch):
    """A new study, which is also the working directory. The import state is restored afterwards."""
    directory = tmp_path / "my 研究"
    assert run_cli("init", directory).status == 0
    monkeypatch.chdir(directory)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield directory
    sys.modules.pop("fashion", None)


def replace_text(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def store_synthetic_records(results_directory):
    paper = get_paper("fashion.py")
    for arm, accuracy in (("resnet18", 85), ("small", 75)):
        runs = (make_run(paper, arm, seed=seed) for seed in range(3))
        store_documents(results_directory, *(make_record(run, accuracy + run.seed / 10) for run in runs))


def list_built_in_phrases(book_directory):
    texts = [BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser").text for path in list_pages(book_directory)]
    return [phrase for phrase in BUILT_IN_PHRASES if any(phrase in " ".join(text.split()) for text in texts)]


@pytest.mark.parametrize("name", ["_config.yml", "fashion.py", "fashion_notebook.py"])
def test_init_with_an_existing_file_writes_nothing(tmp_path, name):
    (tmp_path / name).write_text("user data")
    result = run_cli("init", tmp_path)
    assert (result.status, f"would overwrite {tmp_path / name}" in result.stderr) == (1, True)
    assert "is not a directory" in run_cli("init", tmp_path / name).stderr
    assert read_files(tmp_path) == {tmp_path / name: b"user data"}


def test_commands_default_to_the_papers_and_results_of_the_study(study_directory, monkeypatch):
    assert "has no records yet" in run_cli("report").stderr
    store_synthetic_records(study_directory / "runs")
    shutil.copytree(study_directory / "runs", study_directory / "rerun")
    assert "compared with itself" in run_cli("compare", "runs").stderr
    assert "The rerun agrees" in run_cli("compare", "rerun").stdout
    assert "built-in paper 'pca-init'" in run_cli("book", "--paper", "pca-init").stderr

    (study_directory / "notes").mkdir()
    monkeypatch.chdir(study_directory / "notes")
    rows = json.loads(run_cli("report", "--format", "json").stdout)
    assert [(row["claim"], row["verdict"]) for row in rows] == [("C1", "exceeded"), ("C2", "reproduced")]
    assert "Did you mean 'fashion'" in run_cli("run", "fashon").stderr
    assert "fashion declares no tunings" in run_cli("tune", "fashion").stderr


def test_run_defaults_come_from_the_study_and_options_replace_them(study_directory, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "cnnrepro.runs.batch.preview_study", lambda *papers, **options: calls.append((*papers, options))
    )
    (study_directory / "sweep.yaml").write_text("{profile: full, results_dir: other}")
    for arguments in ((), ("fashion", "-f", "sweep.yaml"), ("resnet", "--profile", "smoke")):
        run_cli("run", "--dry-run", *arguments)
    module, results_directory = str(study_directory / "fashion.py"), study_directory / "runs"
    assert calls == [
        ([module], {"profile": "cpu", "results_dir": results_directory}),
        ([module], {"profile": "full", "results_dir": "other"}),
        (["resnet"], {"profile": "smoke", "results_dir": results_directory}),
    ]


def test_verify_defaults_to_the_study(study_directory):
    run = make_run(get_paper("fashion.py"), "small")
    store_documents(study_directory / "runs", make_record(run, diverged=True, probe=compute_probe(run.recipe)))
    assert run_cli("verify").stdout.startswith("1 records are valid")


def test_book_holds_only_the_study_with_its_pictures_and_escaped_title(study_directory):
    store_synthetic_records(study_directory / "runs")
    config = {"title": MARKUP, "author": MARKUP, "cnnrepro": {"papers": ["fashion.py"]}}
    (study_directory / "_config.yml").write_text(yaml.safe_dump(config))
    (study_directory / "figures").mkdir()
    widths = {"sketch.png": 1, "figures/sketch.png": 2, "figures/草图 2.png": 3, "front.png": 4}
    for name, width in widths.items():
        Image.new("RGB", (width, 1)).save(study_directory / name)
    pictures = '# ![A](sketch.png)\n#\n# <img src="figures/sketch.png" alt="B">\n#\n# ![C](<figures/草图 2.png>)'
    replace_text(study_directory / "fashion_notebook.py", "# ## Results", f"# ## Results\n#\n{pictures}")
    (study_directory / "index.md").write_text("My introduction. ![D](front.png)")
    replace_text(study_directory / "fashion.py", "PAPER =", "from cnnrepro.papers.citation import Citation\nPAPER =")
    replace_text(study_directory / "fashion.py", "summary=", "citation=Citation('key', ('A. Author',), 'T'), summary=")
    del sys.modules["fashion"]

    result = run_cli("book")

    assert result.status == 0, result.stderr
    html = study_directory / "_build/html"
    assert [path.stem for path in list_pages(html)] == ["claims", "index", "method", "references", "fashion"]
    assert list_broken_links(html) + list_built_in_phrases(html) == []
    front, chapter = parse_article(html / "book/index.html"), parse_article(html / "notebooks/fashion.html")
    assert "cnnrepro run fashion --profile full --device cuda" in chapter.select_one(".chapter-actions").text
    assert "Of 2 headline claims in 1 paper, 1 is reproduced and 1 is exceeded." in front.text
    assert "Not reproduced: the interval lies outside" in parse_article(html / "book/method.html").text
    page = BeautifulSoup((html / "book/index.html").read_text(encoding="utf-8"), "html.parser")
    assert all(MARKUP in page.select_one(name).text for name in ("article h1", ".logo__title", ".component-author"))
    for alt_text, width in zip("ABCD", widths.values(), strict=True):
        image = chapter.find("img", alt=alt_text) or front.find("img", alt=alt_text)
        with Image.open(html / "book" / unquote(image["src"])) as picture:
            assert picture.width == width


@pytest.mark.slow
@pytest.mark.skipif(
    not (get_data_directory(None) / "FashionMNIST").is_dir(), reason="run `cnnrepro data fashion-mnist`"
)
def test_wheel_init_run_and_book_publish_a_torchvision_network_on_fashion_mnist(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(command, cwd=STUDY_DIRECTORY, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def run_command(directory, *arguments):
        subprocess.run([sys.executable, "-P", "-m", "cnnrepro", *arguments], cwd=directory, env=environment, check=True)

    (original_directory := tmp_path / "study").mkdir()
    run_command(original_directory, "init", ".")
    run_command(original_directory, "run")
    directory = original_directory.rename(tmp_path / "moved")
    run_command(directory, "verify")
    run_command(directory, "book")

    records = load_records(directory / "runs")
    assert [(record.dataset, record.test_accuracy > 65) for record in records] == [("fashion-mnist", True)] * 6
    html = directory / "_build/html"
    chapter = parse_article(html / "notebooks/fashion.html")
    assert chapter.select(".residual .shortcut")
    assert not any(phrase in chapter.text for phrase in ("Not shown", "not run"))
    assert list_broken_links(html) + list_built_in_phrases(html) + collect_page_errors(html, 375, "light") == []
