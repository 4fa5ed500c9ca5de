"""The C core's fast call: how it binds arguments, remembers plans and falls back."""

import gc
import itertools
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
from core_loops import F4, F8, build_loops, same

from opwright_runtime import _core

loops = pytest.fixture(build_loops, scope="module", name="loops")


SLOW = "the Python function ran"


def recording(answer):
    def planner(*question):
        planner.asked.append(question)
        return answer(*question)

    planner.asked = []
    return planner


def test_entry_binds_arguments_and_plans_once(loops):
    planner = recording(lambda types, params: loops.subtract())
    entry = _core.Entry(lambda x, /, y=2, mode="a", *, k=1, out=None: SLOW, 2, planner)
    x, out = np.arange(3.0), np.empty(3)
    same(entry(x), x - 2)
    same(entry(x, 5, "a"), x - 5)
    same(entry(x, **{"".join(["mo", "de"]): "a"}, y=np.float32(1)), x - 1)
    assert entry(x, k=1, out=out) is out
    assert planner.asked == [((F8, int), ("a", 1)), ((F8, F4), ("a", 1))]

    assert entry([1.0]) == entry(np.ma.array(x)) == entry(x, np.ones(2)) == SLOW
    assert entry(x, out=np.empty(3, F4)) == entry(x, out=True) == entry(x, 10**400) == SLOW
    for args, kwargs in [
        ([], {}),
        ([], {"x": x}),
        ([x, 1], {"y": 1}),
        ([x] * 4, {}),
        ([x], {"z": 1}),
    ]:
        with pytest.raises(TypeError, match="lambda"):
            entry(*args, **kwargs)


def test_entry_tells_params_apart():
    planner = recording(lambda types, params, shapes: lambda p: repr(params[0]))
    entry = _core.Entry(lambda p: SLOW, 0, planner, by_shape=True)
    params = [0, 0.0, -0.0, False, 0j, None, ..., "", "a", "a\0", (), (0,), ((), 0), ((0,),)]
    params += [slice(0), slice(0, None), F4, F4.newbyteorder(), np.float32, float, np.float32(0)]
    for param in params * 2:
        assert entry(param) == repr(param)
    assert len(planner.asked) == len(params)
    for param in [[0], ([],), np.zeros(1), 2**70, object(), (0,) * 1000]:
        assert entry(param) == SLOW


def test_entry_keeps_a_bounded_cache(loops):
    planner = recording(lambda types, params: loops.scale(*params))
    entry = _core.Entry(lambda x, factor: SLOW, 1, planner)
    for factor in [*range(200), 199, 0]:
        same(entry(2.0, factor), 2.0 * factor)
    assert len(planner.asked) == 201


def test_entry_falls_back_on_errors_but_not_on_interrupts():
    def planner(types, params):
        raise {int: TypeError, float: KeyboardInterrupt}[types[0]]

    entry = _core.Entry(lambda x: SLOW, 1, planner)
    assert entry(1) == SLOW
    with pytest.raises(KeyboardInterrupt):
        entry(1.0)


def test_entry_packs_several_outputs(loops):
    plan = loops.plan("sum_and_difference", inputs=2, outputs=2)
    entry = _core.Entry(lambda x, y, *, out=None: SLOW, 2, lambda *_: plan, lambda *both: [*both])
    assert entry(3, 1) == [4, 2]
    out = (np.zeros(2), np.zeros(2))
    assert entry(3, 1, out=out)[1] is out[1]
    assert entry(3, 1, out=out[:1]) == entry(3, 1, out=(out[0], None)) == SLOW


def test_entry_by_shape():
    planner = recording(lambda *_: lambda x, rest, axis: np.concatenate(rest, axis).sum())
    entry = _core.Entry(lambda x, *rest, axis=0, out=None: SLOW, 2, planner, by_shape=True)
    a, b = np.ones(2), np.ones(3, F4)
    for rest in [(a, b), (a, b), (b, a)]:
        same(entry(None, *rest), 5.0)
    assert entry(None, a, b, out=a) == entry(None, a, [1]) == SLOW
    assert planner.asked == [
        ((None, (F8, F4)), (0,), (None, ((2,), (3,)))),
        ((None, (F4, F8)), (0,), (None, ((3,), (2,)))),
    ]
    assert entry([a], a, axis=5) == SLOW


def test_entry_subclasses_keep_vectorcall_and_are_collected():
    class Function(_core.Entry):
        pass

    entry = Function(lambda: SLOW, 0, lambda *_: None)
    entry.__name__, entry.cycle = "name", entry
    assert entry() == SLOW
    assert Function.__flags__ & 1 << 11  # Py_TPFLAGS_HAVE_VECTORCALL
    reference = weakref.ref(entry)
    del entry
    gc.collect()
    assert reference() is None


def test_calls_leak_nothing(loops):
    plan = loops.plan("halve_positive")
    entry = _core.Entry(lambda x, p=0, *, out=None: SLOW, 1, lambda *_: plan)
    arrays = [np.ones(3), np.zeros(3), np.ones(3000), np.zeros(3000)]

    def call_in_every_way():
        for p, x in itertools.product(range(100), arrays):
            entry(x, p), entry(x, out=x[::-1]), entry(x, out=x[1:]), entry(10**400)
            _core.make_ufunc("halve", "", [plan])
            loops.subtract()([x, x], [x.copy()])
        return [sys.getrefcount(each) for each in (*arrays, plan, F8)]

    tracemalloc.start()
    counts = call_in_every_way()
    before = tracemalloc.get_traced_memory()[0]
    assert call_in_every_way() == counts
    grown = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert grown < 3000
