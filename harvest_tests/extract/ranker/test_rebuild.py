import json

import pytest
from click.testing import CliRunner

from data.ranker.rebuild import rebuild
from harvest_assets.extract.ranker.features import WEIGHTS_FILE

SHIPPED = json.loads(WEIGHTS_FILE.read_bytes())


def rebuilt(folder, *arguments):
    result = CliRunner().invoke(rebuild, ["--output", str(folder / "weights.json"), *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads((folder / "weights.json").read_bytes())


def test_the_shipped_weights_come_from_the_examples(tmp_path):
    weights = rebuilt(tmp_path)
    assert weights["last_stage"] == SHIPPED["last_stage"]
    fresh, shipped = weights["lesson"]["weights"], SHIPPED["lesson"]["weights"]
    assert max(abs(fresh.get(term, 0) - shipped.get(term, 0)) for term in fresh | shipped) < 0.2


def test_labels_refit_the_last_stage(tmp_path):
    rows = [("I prefer tabs", "none"), ("is the vpn needed here?", "durable"), ("```", "none")] * 20
    lines = [json.dumps({"repo": "r", "session": "s", "before": "", "text": text, "label": y}) for text, y in rows]
    (tmp_path / "labels.jsonl").write_text("\n".join(lines))
    refitted = rebuilt(tmp_path, "--labels", str(tmp_path / "labels.jsonl"))["last_stage"]
    assert refitted["question"] > 0 > SHIPPED["last_stage"]["question"]
    assert refitted["preference"] < SHIPPED["last_stage"]["preference"]


def test_borderline_prompts_count_towards_a_lesson(tmp_path):
    rows = [("is the vpn needed here?", "borderline"), ("rename the helper", "none"), ("we use ky", "durable")] * 20
    lines = [json.dumps({"repo": "r", "session": "s", "before": "", "text": text, "label": y}) for text, y in rows]
    (tmp_path / "labels.jsonl").write_text("\n".join(lines))
    assert rebuilt(tmp_path, "--labels", str(tmp_path / "labels.jsonl"))["last_stage"]["question"] > 0


@pytest.mark.parametrize("line", ["{", '{"text": "no label"}'])
def test_a_bad_label_is_named_by_its_line(tmp_path, line):
    (tmp_path / "labels.jsonl").write_text(f"\n{line}\n")
    result = CliRunner().invoke(rebuild, ["--labels", str(tmp_path / "labels.jsonl"), "--output", str(tmp_path / "w")])
    assert (result.exit_code, "labels.jsonl, line 2" in result.output) == (1, True)
    assert not (tmp_path / "w").exists()
