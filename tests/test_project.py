"""The shape of the code, and that the docs and examples run."""

import ast
import re
from pathlib import Path

import pytest
from support import python

from automl_forest.contract.hooks import Hooks

ROOT = Path(__file__).parents[1]
CONTRACT = {"contract", "Saveable", "CascadeClassifier"}
# Each may import only those before it.
ORDER = ["contract", "data", "runtime", "training", "ensemble", "model", "search", "estimators", "cli", "testing"]
ORDER += ["__main__", "__init__"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*(node.module or "").split("."), alias.name] for alias in node.names)


def test_imports_run_one_way():
    for path in (ROOT / "automl_forest").rglob("*.py"):
        own = path.relative_to(ROOT / "automl_forest").parts[0].removesuffix(".py")
        for package, *inner in imports(path):
            assert package != "automl_forest_plugins", path
            assert package != "optuna" or own in ("search", "contract", "testing"), path
            assert package != "automl_forest" or ORDER.index(inner[0]) <= ORDER.index(own), path


def test_built_in_plugins_use_only_what_outsiders_can():
    for path in (ROOT / "plugins").rglob("*.py"):
        assert all(inner[0] in CONTRACT for package, *inner in imports(path) if package == "automl_forest"), path


@pytest.mark.parametrize("hook", [name for name in vars(Hooks) if not name.startswith("_")])
def test_every_hook_has_docs_and_a_test(hook):
    assert f"`{hook}(" in (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    assert any(f"def {hook}(self" in path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_examples_run(example, tmp_path):
    assert "Warning" not in python(example, cwd=tmp_path).stderr


PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if "```python" in page.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_snippets_run(page, tmp_path, monkeypatch, in_threads):
    monkeypatch.chdir(tmp_path)
    source = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
    exec(re.sub(r"time_limit=\d+", "n_trials=2", source), {"__name__": "snippets"})
