"""`Module.tune`, alone and with executors. No test depends on a real time."""

import os
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from loom_compiler import CompilerWarning, Error, Module
from loomtest import ROOT
from loomtest.tools import execute

UNEVEN = ROOT / "test/programs/uneven.loom"
SCALE = """
config.decl @factor : %value: i32 where [range(%value, 1, 8)]

kernel.def @fill() {
  %c1 = index.constant 1 : index
  kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%c1, %c1, %c1) : index
} launch(%out: buffer) {
  %start = index.constant 0 : offset
  %words = buffer.view %out[%start] : buffer -> view<1xi32>
  %factor = config.get @factor : i32
  %three = scalar.constant 3 : i32
  %rest = scalar.remui %factor, %three : i32
  view.store %rest, %words[0] : i32, view<1xi32>
  kernel.return
}

check.case @leaves_one {
  %out = check.generate.fill value(9) : tensor<1xi32>
  %want = check.generate.fill value(1) : tensor<1xi32>
  kernel.launch @fill(%out) : (tensor<1xi32>)
  check.expect.equal actual(%out) expected(%want) : tensor<1xi32>
  check.return
}
"""


def passed(ranking):
    return sorted(it["config"]["factor"] for it in ranking.variants if it["state"] != "dropped")


class Counting(ThreadPoolExecutor):
    """Does `before` ahead of each task."""

    def __init__(self, before=lambda: None):
        super().__init__(2)
        self.count, self.before = 0, before

    def submit(self, *task):
        self.count += 1
        self.before()
        return super().submit(*task)


def test_a_dask_cluster_ranks_as_the_tool_does_alone():
    module, sweep = Module(UNEVEN), {"slow": [8, 31, 200]}
    options = {"cases": "rounds", "only_sweep": True}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        spread = module.tune(sweep, executor=client.get_executor(), **options)
        counts = client.run(lambda dask_worker: (os.getpid(), dask_worker.state.executed_count))
    assert sum(count for _, count in counts.values()) == 3
    assert os.getpid() not in dict(counts.values())
    assert spread == module.tune(sweep, **options)
    # 8 is wrong only as machine code.
    assert spread.config == {"slow": 31}
    assert [it["state"] for it in spread.variants] == ["best", "slower", "dropped"]


def test_the_compilers_choices_are_spread_too():
    with Counting() as executor:
        ranking = Module(SCALE).tune({"factor": [1]}, executor=executor)
    assert executor.count == len(ranking.variants) > 3
    assert "same" in {it["state"] for it in ranking.variants}


def test_a_task_needs_no_file_of_the_source_and_a_state_spares_it(tmp_path):
    file = tmp_path / "fill.loom"
    options = {"device": "cpu", "state": tmp_path / "state"}
    for tasks in (3, 0):
        file.write_text(SCALE)
        with Counting(lambda: file.unlink(missing_ok=True)) as executor:
            ranking = Module(file).tune({"factor": [1, 2, 9]}, executor=executor, **options)
        assert (executor.count, passed(ranking)) == (tasks, [1])
        assert "measured" in ranking.variants[0]
        assert ranking.variants[1]["failure"]["text"].startswith(f"{file}:")


def test_a_budget_gives_up_the_tasks_that_have_not_ended():
    class Stalling(Executor):
        def submit(self, function, *arguments):
            futures.append(Future())
            if len(futures) == 1:
                futures[0].set_result(function(*arguments))
            return futures[-1]

    futures = []
    ranking = Module(SCALE).tune({"factor": [1, 4]}, device="cpu", budget=1, executor=Stalling())
    assert (ranking.config, ranking.untried, futures[1].cancelled()) == ({"factor": 1}, 1, True)


def test_a_task_that_fails_ends_the_search():
    class Failing(Counting):
        def submit(self, *_):
            return super().submit(lambda: 1 / 0)

    with Failing() as executor, pytest.raises(ZeroDivisionError):
        Module(SCALE).tune({"factor": [1]}, device="cpu", executor=executor)


@pytest.mark.parametrize("is_spread", [False, True])
def test_a_search_with_no_result_says_why(is_spread):
    with Counting() as executor:
        options = {"device": "cpu", "executor": executor if is_spread else None}
        with pytest.raises(Error, match=r"(?s)no variant passed.*'factor': 2.*source-0.loom:21"):
            Module(SCALE).tune({"factor": [2, 3]}, **options)
        with pytest.raises(Error, match="declare no config value `@facter`"):
            Module(SCALE).tune({"facter": [1]}, **options)


def test_a_search_with_no_expectation_warns():
    unchecked = "".join(it for it in SCALE.splitlines(True) if "check.expect" not in it)
    with pytest.warns(CompilerWarning, match="no case expects anything"):
        Module(unchecked).tune({"factor": [2]}, device="cpu")


def test_the_example_of_the_manual(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.chdir(ROOT)
    assert "wave_size" in execute(sys.executable, "docs/examples/python/cluster.py")
