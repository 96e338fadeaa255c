"""A valid use of each kernel op that no target supports."""

from ..batch import ROWS, Case, case

ROW = f"view<{ROWS}x4xi32>"
HINTS = "{cache_scope = cu, cache_temporal = regular}"
VIEWS = (
    "%zero = index.constant 0 : offset; %size = index.constant 16 : offset;"
    "%shared = buffer.alloca<workgroup> align(16) %size : buffer;"
    "%near = buffer.view %shared[%zero] : buffer -> view<4xi32>;"
    "%far = buffer.view %in[%zero] : buffer -> view<4xi32>;"
)
WAIT = (
    " -> kernel.async.token;"
    "%group = kernel.async.group %token : kernel.async.token -> kernel.async.group;"
    "kernel.async.wait %group {newer_groups = 0} : kernel.async.group"
)
DESCRIPTOR = "kernel.tensor.lds.descriptor"


def cases() -> dict[str, Case]:
    cluster = f"{VIEWS} %set = scalar.constant 1 : i32; %token = OP %far to %near using %set"
    types = f"{HINTS} : view<4xi32> to view<4xi32>, i32"
    texts = {
        "func.location": '%place = OP [#OP.file<"f.cc", range = [1, 2, 3, 4]>] : buffer;'
        "%zero = index.constant 0 : offset; %byte = buffer.load.i8.u %place[%zero];"
        f"view.store %byte, %a_view[%row, 0] : i32, {ROW}",
        "kernel.async.cluster.gather": f"{cluster} {types}{WAIT}",
        "kernel.async.cluster.gather.mask": f"{cluster}, %c {types}, i1{WAIT}",
    }
    for op, ends in ("load.to.lds", "%far to %near"), ("store.from.lds", "%near to %far"):
        texts[f"kernel.async.tensor.{op}"] = (
            f"{VIEWS} %d = {DESCRIPTOR} dgroups(%a, %b) : {{A}}, {{B}} -> {DESCRIPTOR};"
            f"%token = OP {ends} using %d {HINTS} : view<4xi32> to view<4xi32>, {DESCRIPTOR}{WAIT}"
        )
    return {
        op: case(text.replace("OP", op), "4xi32 8xi32 i1 ->", lambda *_: ())
        for op, text in texts.items()
    }
