"""The race sanitizer, which has to be on from the start of a process."""

from pathlib import Path

from device_support import run_python

HERE = Path(__file__).parent


def test_races_and_correct_programs_inside_pytest():
    script = "import pytest, sys; assert pytest.main(sys.argv[1:], []) == 0"
    run_python(
        f"import sys; sys.stdout = sys.stderr; {script}",
        "-xq",
        HERE / "races.py",
        TORCH_NPU_SANITIZER="1",
    )


def test_the_example_shows_a_report_and_its_cure():
    example = HERE.parents[1] / "examples" / "race.py"
    output = run_python("import runpy, sys; runpy.run_path(sys.argv[1])", example).stdout
    assert output.count("NPU data race") == 1
    assert "total = 6000" in output
