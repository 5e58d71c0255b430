"""The small languages: units, conditions, host lists, GRES and times of day."""

from contextlib import suppress

import pytest
from ClusterShell.NodeSet import NodeSet
from hypothesis import given
from hypothesis import strategies as st

from alerter.core import hostlist, units
from alerter.core.condition import OPERATORS, ConditionError, Quantifier, parse_line
from alerter.core.schedule import Appointment, SendingHours
from alerter.core.units import GIB, Kind
from alerter.schedulers.slurm.gres import gpus_of


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("1h30m", Kind.DURATION, 5400),
        ("1:30:00", Kind.DURATION, 5400),
        ("1.5 Hours", Kind.DURATION, 5400),
        ("2-00:00:00", Kind.DURATION, 172800),
        ("365-00:00:00", Kind.DURATION, 31536000),
        ("32GB", Kind.SIZE, 32 * GIB),
        ("32 GiB", Kind.SIZE, 32 * GIB),
        ("10 %", Kind.PERCENT, 10),
        ("100W", Kind.POWER, 100),
    ],
)
def test_quantities(text, kind, value):
    assert units.parse(text, kind) == value


@pytest.mark.parametrize(
    ("text", "kind", "fix"),
    [
        ("0.1", Kind.PERCENT, "write 10% or 0.1%"),
        ("30", Kind.DURATION, "write 30s, 30m or 30h"),
        ("1:30", Kind.DURATION, "write 1h30m or 1m30s"),
        ("1,5h", Kind.DURATION, "decimal point"),
        ("1h30", Kind.DURATION, "not a duration"),
        ("10GB", Kind.PERCENT, "not a percentage"),
        ("-1h", Kind.DURATION, "not a duration"),
    ],
)
def test_a_doubtful_quantity_is_refused_with_the_fix(text, kind, fix):
    with pytest.raises(ValueError, match=fix):
        units.parse(text, kind)


@given(st.integers(0, 99), st.integers(0, 23), st.integers(0, 59), st.integers(0, 59))
def test_every_spelling_of_a_duration_agrees(d, h, m, s):
    spellings = f"{d}d{h}h{m}m{s}s", f"{d}-{h:02}:{m:02}:{s:02}", f"{d} days {h} H {m}min {s} sec"
    assert set(map(units.duration, spellings)) == {((d * 24 + h) * 60 + m) * 60 + s}


@given(st.text("0123456789.,:-% hmsdGBW٣e"), st.sampled_from(Kind))
def test_any_text_is_a_finite_quantity_or_a_refusal(text, kind):
    with suppress(ValueError):
        assert 0 <= units.parse(text, kind) < 1e30


@given(
    stat=st.sampled_from(["mean", "max", "min", "p5", "p95"]),
    op=st.sampled_from(list(OPERATORS)),
    percent=st.integers(0, 200),
    minutes=st.integers(1, 5000),
    on=st.sampled_from(
        [("any gpu", "gpu", 0), ("all nodes", "node", 100), ("25% of gpus", "gpu", 25)]
    ),
    gap=st.sampled_from(["", " ", " \t"]),
    case=st.sampled_from([str.lower, str.upper]),
)
def test_a_condition_means_what_it_says(stat, op, percent, minutes, on, gap, case):
    text = f"{stat}{gap}({gap}gpu.util){gap}{op}{gap}{percent}{gap}% over {minutes}m on {on[0]}"
    measure, fact = parse_line(case(f"{text} or cpus{gap}{op}{gap}{minutes}"))
    assert measure.stat == stat
    assert measure.op == op
    assert measure.value == percent
    assert measure.window == 60 * minutes
    assert measure.on == Quantifier(*on[1:])
    assert fact.name == "cpus"
    assert fact.op == op
    assert fact.value == minutes


WORDS = "mean max last p95 ( ) gpu.util cpus < >= = 10% 8 over job 1h on any all of gpu or and"


@given(st.lists(st.sampled_from([*WORDS.split(), " ", " ", "\n"]), max_size=16))
def test_any_line_parses_or_is_refused_at_a_place_within_it(words):
    try:
        assert parse_line("".join(words))
    except ConditionError as error:
        assert 0 <= error.offset <= len("".join(words))


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("r07-[08-11]", "r07-08 r07-09 r07-10 r07-11"),
        ("n[9-10]", "n9 n10"),
        ("big,g-2-[01,03-04],c7", "big g-2-01 g-2-03 g-2-04 c7"),
        ("r[1-2]n[1-2]-ib", "r1n1-ib r1n2-ib r2n1-ib r2n2-ib"),
        ("z1,a[2,1]", "z1 a2 a1"),
    ],
)
def test_host_lists(text, hosts):
    assert hostlist.expand(text) == hosts.split()


@given(st.sets(st.tuples(st.sampled_from(["n", "gpu-", "r2c"]), st.integers(0, 120)), min_size=1))
def test_host_lists_agree_with_clustershell(pairs):
    hosts = {f"{prefix}{number:0{len(prefix)}}" for prefix, number in pairs}
    assert sorted(hostlist.expand(str(NodeSet.fromlist(hosts)))) == sorted(hosts)


@pytest.mark.parametrize("text", ["n[1-999999999]", "n[1-999][1-999]", "n[1-2", "n1]", "n[2-1]"])
def test_a_huge_or_broken_host_list_is_refused(text):
    with pytest.raises(ValueError, match=r"at most|unbalanced|rising"):
        hostlist.expand(text)


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        (
            "gpu:a40:2(IDX:0,2),gpu:t4:1(IDX:3)",
            [(0, "a40", "card"), (2, "a40", "card"), (3, "t4", "card")],
        ),
        (
            "gpu:a100_3g.40gb:2(IDX:4-5)",
            [(4, "a100_3g.40gb", "slice"), (5, "a100_3g.40gb", "slice")],
        ),
        ("gpu:4(S:0-1)", [(None, "", "card")] * 4),
        ("gpu:a100(CNT:2)", [(None, "a100", "card")] * 2),
        ("gpu(IDX:0-1)", [(0, "", "card"), (1, "", "card")]),
        ("gpu:(null):1(IDX:3)", [(3, "", "card")]),
        ("gpu:2080:1(IDX:1)", [(1, "2080", "card")]),
        ("gpu:h100:1(IDX:0),gpu:h200:0(IDX:)", [(0, "h100", "card")]),
        ("shard:3(0/8,3/8)", [(None, "", "share")]),
        ("gres/gpu:0", []),
        ("nic:2(IDX:0-1),gpumem:8G", []),
        ("(null)", []),
    ],
)
def test_gres(text, gpus):
    assert [(gpu.index, gpu.model, gpu.kind) for gpu in gpus_of(text)] == gpus


@given(
    st.dictionaries(
        st.sampled_from(["a100", "rtx_2080", "mi250x"]), st.sets(st.integers(0, 15), min_size=1)
    )
)
def test_gres_gives_back_the_indices_that_went_in(models):
    ranges = {
        model: str(NodeSet.fromlist(f"x{i}" for i in held)).strip("x[]")
        for model, held in models.items()
    }
    text = ",".join(
        f"gpu:{model}:{len(held)}(IDX:{ranges[model]})" for model, held in models.items()
    )
    expected = [(model, index) for model, held in models.items() for index in sorted(held)]
    assert [(gpu.model, gpu.index) for gpu in gpus_of(text)] == expected


@given(st.text("gpu:()IDXCNT,-019"))
def test_any_gres_is_read_or_refused(text):
    with suppress(ValueError):
        assert len(gpus_of(text)) <= 1024 * (text.count(",") + 1)


def test_times_of_day_in_their_usual_spellings():
    assert SendingHours.parse("Mon-Fri 8am - 6:00 PM") == SendingHours(
        frozenset(range(5)), 480, 1080
    )
    assert SendingHours.parse("sat, sunday") == SendingHours(frozenset({5, 6}), 0, 1440)
    assert Appointment.parse("Mondays 9.30") == Appointment(frozenset({0}), 570)
