import re

from fillin.cli.app import run


def test_the_demo_beats_its_baselines_and_ends_with_a_leaderboard(capsys):
    assert run(["demo"]) == 0
    shown = capsys.readouterr().err
    plain, ours = map(float, re.search(r"flavanoids +([\d.]+) +([\d.]+)", shown).groups())
    assert ours < 0.6 * plain
    ours, plain = map(float, re.search(r"RMSE is ([\d.]+), against ([\d.]+)", shown).groups())
    assert ours < plain
    assert "GRMM" in shown
