"""The cache and batches on real kernels, between processes."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from loomtest import corpus
from loomtest.benchmark.cache import get_all

PROGRAMS = list(corpus.kernels("rmsnorm|euler|select|q5k_f16_wmma_wave32$").values())


def test_the_code_is_the_same_across_runs_workers_and_folders(tmp_path):
    moved = shutil.copytree(corpus.folder(), tmp_path / "moved")
    elsewhere = [
        replace(each, sources=[moved / it.relative_to(corpus.folder()) for it in each.sources])
        for each in PROGRAMS
    ]
    runs = [get_all(PROGRAMS, 1), get_all(PROGRAMS, 4), get_all(elsewhere, 2)]
    assert [each["compiled"] for each in runs] == [len(PROGRAMS)] * 3
    assert len({each["code_sha256"] for each in runs}) == 1


def test_processes_that_race_to_fill_a_cache_leave_one_good_entry_each(tmp_path):
    with ThreadPoolExecutor() as pool:
        writers = list(pool.map(lambda _: get_all(PROGRAMS, 2, tmp_path), range(3)))
    reader = get_all(PROGRAMS, 1, tmp_path)
    assert reader["compiled"] == 0
    assert {each["code_sha256"] for each in writers} == {reader["code_sha256"]}
    assert len(list(tmp_path.iterdir())) == len(PROGRAMS)
