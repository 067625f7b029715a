import pytest

import pgmbridge as pb
from pgmbridge.drawing.style import BLUE, GREEN, ORANGE, RED
from tests.drawing.reading import links, overlaps, prose

ASIA = pb.catalog.asia()


def test_the_network_of_an_spn_has_a_row_per_sum_and_a_column_per_variable():
    bn = pb.convert(pb.convert(ASIA, "spn"), "bn")
    picture = bn.draw()
    places = picture.placement.points
    assert len({places[name].imag for name in bn.latent}) == len(bn.latent)
    assert len({places[name].real for name in bn.visible}) == len(bn.visible)
    assert set(links(picture)) == set(bn.graph.edges)
    assert not overlaps(picture)
    assert "is an arc" in prose(picture)


def test_a_round_trip_marks_what_was_gained_lost_and_reversed():
    chordal = pb.convert(pb.convert(ASIA, "mn"), "bn")
    picture = pb.drawing.round_trip(ASIA, pb.convert(ASIA, "spn"), chordal)
    assert set(map(frozenset, links(picture, color=RED))) == set(map(frozenset, pb.graphs.added_edges(ASIA, chordal)))
    assert set(links(picture, color=ORANGE)) == set(chordal.graph.edges) & set(ASIA.graph.reverse().edges)
    assert "3 gained" in prose(picture)
    back = pb.drawing.round_trip(chordal, pb.convert(chordal, "bn", minimal=True))
    assert len(links(back, color=BLUE)) == 3
    assert "3 lost" in prose(back)
    with pytest.raises(pb.InvalidQuery, match="and then the models"):
        pb.drawing.round_trip(ASIA)


def test_arbitrary_directions_are_marked():
    account = pb.explain(pb.convert(ASIA, "spn"), "bn", minimal=True)
    assert set(links(account.draw(), color=GREEN)) == set(account.arbitrary_arcs) != set()
