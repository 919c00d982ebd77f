from itertools import combinations_with_replacement

from webnn_py.evaluation.searches import narrowed, shortest_run


def test_the_shortest_run_has_just_the_items_that_are_needed():
    for count in range(1, 12):
        for first, last in combinations_with_replacement(range(count), 2):
            found = shortest_run(range(count), {first, last}.issubset)
            assert list(found) == list(range(first, last + 1))


def test_narrowing_finds_the_first_item_that_is_enough_alone():
    for first, other in combinations_with_replacement(range(11), 2):
        assert narrowed(list(range(11)), {first, other}.intersection) == [first]
    assert narrowed(list(range(8)), {5, 6}.issubset) == [4, 5, 6, 7]
