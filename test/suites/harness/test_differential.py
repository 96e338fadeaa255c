"""The differential test must notice wrong code, and refuse inputs that prove nothing."""

import pytest

from loomtest import Kernel, Program, compile_peer
from loomtest.experiment import Unusable, design

SOURCE = """
kernel.def @scale_rows() {
  %one = index.constant 1 : index
  %items = index.constant 64 : index
  kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%items, %one, %one) : index
} launch(%stride: index, %control: buffer, %rows: buffer, %out: buffer) {
  %origin = index.constant 0 : offset
  %item = kernel.workitem.id<x> : index
  %width = index.assume %stride [range(%stride, 64, 4096), mul(%stride, 48)] : index
  %header = buffer.view %control[%origin] : buffer -> view<2xi32>
  %count_word = view.load %header[0] : view<2xi32> -> i32
  %row_word = view.load %header[1] : view<2xi32> -> i32
  %any_count = index.cast %count_word : i32 to index
  %any_row = index.cast %row_word : i32 to index
  %count = index.assume %any_count [range(%any_count, 2, 5)] : index
  %row = index.assume %any_row [range(%any_row, 1, 4), lt(%any_row, %count)] : index
  %in = buffer.view %rows[%origin] : buffer -> view<[%count]x[%width]xf32>
  %results = buffer.view %out[%origin] : buffer -> view<64xf32>
  %factor = scalar.constant 1.5 : f32
  %value = view.load %in[%row, %item] : view<[%count]x[%width]xf32> -> f32
  %scaled = scalar.mulf %value, %factor : f32
  view.store %scaled, %results[%item] : f32, view<64xf32>
  kernel.return
}
"""
STORE = "view.store %scaled, %results[%item] : f32, view<64xf32>"


def experiment_with(text, seed=0):
    program = Program.of(text, "scale_rows")
    return design(program, Kernel(compile_peer(program)), "gfx1151", seed)


@pytest.mark.parametrize("seed", range(3))
def test_inputs_keep_the_promises(seed):
    stride, control, _, _ = experiment_with(SOURCE, seed).inputs.fresh()
    count, row = control.view("int32")[:2]
    assert 64 <= stride <= 4096 and stride % 48 == 0
    assert 1 <= row < count <= 5


@pytest.mark.parametrize(
    ("old", "new", "agrees"),
    [
        ("1.5", "1.5000002", True),
        ("1.5", "1.502", False),
        ("%in[%row, %item]", "%in[0, %item]", False),
        (STORE, "", False),
        (STORE, f"{STORE}\nview.store %row_word, %header[0] : i32, view<2xi32>", False),
    ],
)
def test_a_changed_kernel_is_noticed(old, new, agrees):
    experiment = experiment_with(SOURCE)
    changed = Kernel(compile_peer(Program.of(SOURCE.replace(old, new), "scale_rows")))
    values = experiment.inputs.fresh()
    changed.launch(experiment.grid, *values, interleaved=True)
    assert (experiment.compare(values).error <= experiment.tolerance) == agrees


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (STORE, "", "writes nothing"),
        ("1.5", "inf", "not finite"),
        ("%results[%item]", "%results[0]", "race"),
        ("mul(%stride, 48)", "mul(%stride, 4800)", "no inputs"),
    ],
)
def test_a_meaningless_run_is_refused(old, new, reason):
    with pytest.raises(Unusable, match=reason):
        experiment_with(SOURCE.replace(old, new))
