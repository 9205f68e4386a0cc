from gazelock.models.catalog import NETWORKS
from gazelock.paradigms.catalog import BUILT_IN, find_paradigm
from gazelock.paradigms.discovery import modules_with


def test_a_module_is_found_without_being_run(tmp_path):
    (tmp_path / "new_one.py").write_bytes(b'raise SystemExit\r\nclass New:\r\n    name = "new-one"\r\n')
    (tmp_path / "helper.py").write_text('def join(parts):\n    name = ".".join(parts)\n')
    assert modules_with(tmp_path, '    name = "{name}"') == ["new_one"]


def test_all_that_ships_is_found():
    assert [find_paradigm(name).name for name in BUILT_IN] == list(BUILT_IN)
    assert len(BUILT_IN) >= 6 and BUILT_IN[0] == "stabilization"
    assert {network for name in BUILT_IN for network in find_paradigm(name).networks} <= set(NETWORKS)
