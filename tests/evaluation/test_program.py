"""A large program is solved a window at a time."""

import pytest

from webnn_py.evaluation import program as programs


@pytest.fixture
def sizes_solved(monkeypatch):
    sizes, solved = [], programs._solved

    def noting(rows, count, *ends):
        sizes.append(count)
        return solved(rows, count, *ends)

    for name, value in {"_MAX_WHOLE": 30, "_WINDOW": 20, "_OVERLAP": 6, "_solved": noting}.items():
        monkeypatch.setattr(programs, name, value)
    return sizes


@pytest.mark.parametrize("length", [16, 17, 24, 41])
def test_a_choice_is_carried_through_all_windows(length, sizes_solved):
    """The first must be at most -3, a step between neighbours costs more than it saves, and each
    has a square."""
    program = programs.Program()
    program.charge([(0, 1)], -3, 1000)
    for place in range(length):
        program.require([(place, 2), (("square", place), -1)])
        for sign in (1, -1):
            program.charge([(place, sign)], 0, 0.1)
            program.charge([(place, sign), (max(place - 1, 0), -sign)], 0, 30)
    expected = {k: x for i in range(length) for k, x in ((i, -3), (("square", i), -6))}
    assert program.solve_in_order(-9, 9) == expected
    assert max(sizes_solved) == 20


def test_an_equation_holds_between_distant_windows(sizes_solved):
    program = programs.Program()
    for place in range(60):
        program.charge([(place, 1)], -1 if place < 30 else -2, 10)
        program.charge([(place, -1)], 0, 1)
    program.require([(0, 1), (59, -1)])
    found = program.solve_in_order(-9, 9)
    assert found.get(0) == found.get(59)
    assert [found[place] for place in range(1, 59)] == [-1] * 29 + [-2] * 29
