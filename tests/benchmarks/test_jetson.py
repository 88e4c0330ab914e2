"""Against folders laid out as JetPack's."""

import pytest

from benchmarks import jetson
from benchmarks.rows import Row

ORIN_NANO = {
    "1-0040": [("VDD_IN", 5000, 1400), ("VDD_CPU_GPU_CV", 5000, 300), ("VDD_SOC", 5000, 280)]
}
AGX_ORIN = {
    "1-0040": [
        ("VDD_GPU_SOC", 20_000, 500),
        ("VDD_CPU_CV", 20_000, 100),
        ("VIN_SYS_5V0", 5000, 800),
    ],
    "1-0041": [("NC", 0, 0), ("VDDQ_VDD2_1V8AO", 5000, 200), ("NC", 0, 0)],
}


def install(root, monitors, nvpmodel="printf 'NV Power Mode: MAXN_SUPER\\n2\\n'"):
    for number, (address, rails) in enumerate(monitors.items(), 1):
        folder = root / "ina3221" / address / "hwmon" / f"hwmon{number}"
        folder.mkdir(parents=True)
        (folder / "in7_label").write_text("sum of shunt voltages\n")
        for n, values in enumerate(rails, 1):
            names = (f"in{n}_label", f"in{n}_input", f"curr{n}_input")
            for name, value in zip(names, values, strict=True):
                (folder / name).write_text(f"{value}\n")
    (root / "nvpmodel").write_text(f'#!/bin/sh\n[ "$1" = -q ] && {nvpmodel}\n')
    (root / "nvpmodel").chmod(0o755)


@pytest.mark.parametrize(("monitors", "watts"), [(ORIN_NANO, 7), (AGX_ORIN, 16)])
def test_no_rail_counts_twice(board, monitors, watts):
    install(board, monitors)
    assert jetson.watts() == watts
    assert Row("case", 1, "fps", "none").as_json("edge")["power_mode"] == "MAXN_SUPER"


def test_another_machine_has_neither_and_no_warning(board, caplog):
    assert jetson.watts() is None and not caplog.text
    assert "power_mode" not in Row("case", 1, "fps", "none").as_json("edge")


def test_what_cannot_be_read_is_named(board, caplog):
    install(board, ORIN_NANO, nvpmodel="echo 'no conf file' >&2")
    next(board.rglob("curr1_input")).unlink()
    assert jetson.watts() is None and jetson.power_mode() is None
    assert "curr1_input" in caplog.text and "no conf file" in caplog.text


def test_unknown_rails_are_not_guessed_at(board, caplog):
    install(board, {"2-0040": [("VDD_GPU", 12_000, 300)]})
    assert jetson.watts() is None and "no known rails" in caplog.text
