"""Kernels with one planted fault each, and their repaired twins.

`<< A ; B >>` is A in the faulty kernel and B in its twin. The report belongs on the line that ends in
`// here`, and the other access of a race on the one that ends in `// other`.
"""

# A line of Loom is one op, however long.
# ruff: noqa: E501

import re
from dataclasses import dataclass

KERNEL = """
kernel.def @NAME() {
  %one = index.constant 1 : index
  %groups = index.constant GROUPS : index
  %width = index.constant WIDTH : index
  kernel.launch.config workgroups(%groups, %one, %one) workgroup_size(%width, %one, %one) : index
} launch(%n: index, %k: i32, %f: f32, %x: buffer, %y: buffer) WHERE {
  %start = index.constant 0 : offset
  %bytes = index.constant 256 : offset
  %c0 = index.constant 0 : index
  %c1 = index.constant 1 : index
  %c4 = index.constant 4 : index
  %c16 = index.constant 16 : index
  %c63 = index.constant 63 : index
  %i = kernel.workitem.id<x> : index
  %id = kernel.workitem.dispatch.id<x> : index
  %group = kernel.workgroup.id<x> : index
  %next = index.add %i, %c1 : index
  %mirror = index.xori %i, %c63 : index
  %first = index.cmp eq, %i, %c0 : index
  %own = index.cast %i : index to i32
  %xs = buffer.view %x[%start] : buffer -> view<64xi32>
  %ys = buffer.view %y[%start] : buffer -> view<256xi32>
  %shared = buffer.alloca<workgroup> align(16) %bytes : buffer
  %tile = buffer.view %shared[%start] : buffer -> view<64xi32>
BODY
  kernel.return
}

check.case public @NAME_case {
  %n = check.literal value(ARGUMENT_N) : index
  %k = check.literal value(ARGUMENT_K) : i32
  %f = check.literal value(ARGUMENT_F) : f32
  %x = check.generate.iota offset(0) step(1) : tensor<64xi32>
  %y = check.generate.fill value(0) : tensor<256xi32>
  %z = check.generate.fill value(0) : tensor<256xi32>
  kernel.launch @NAME(%n, %k, %f, %SOURCE, %y) : (index, i32, f32, tensor<LENGTHxi32>, tensor<256xi32>)
  check.return
}
"""
#: Lines that many bodies share. Each starts a line, and `KEEP` stores `%r`.
SHORT = {
    "KEEP": "view.store %r, %ys[%id] : i32, view<256xi32>",
    "FILL": "view.store %own, %tile[%i] : i32, view<64xi32>",
    "BARRIER": "kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)",
    "SUBGROUP": "kernel.barrier<workgroup> scope(subgroup) ordering(acq_rel)",
}
FUNCTIONS = """
func.def noinline @fetch(%from: view<64xi32>, %at: index) -> (i32) {
  %v = view.load %from[%at] : view<64xi32> -> i32 // in fetch
  func.return %v : i32
}

func.def @halve(%even: i32) -> (i32) where [mul(%even, 2)] {
  %two = scalar.constant 2 : i32
  %half = scalar.divsi %even, %two : i32
  func.return %half : i32
}
"""


@dataclass(frozen=True)
class Fault:
    name: str
    sanitizer: str
    #: A pattern of the report's text.
    says: str
    body: str
    n: str = "64"
    k: str = "1"
    f: str = "1.0"
    where: str = ""
    #: The tensor that is passed as `%x`.
    source: str = "x"
    groups: int = 1
    width: int = 64
    only_on_cpu: bool = False
    marker: str = "// here"

    def text(self, is_repaired: bool) -> str:
        body = re.sub("|".join(SHORT), lambda it: SHORT[it[0]], self.body.strip())
        parts = {
            "NAME": self.name + "_repaired" * is_repaired,
            "GROUPS": str(self.groups),
            "WIDTH": str(self.width),
            "WHERE {": self.where or "{",
            "BODY": "\n".join("  " + line.strip() for line in body.splitlines()),
            "ARGUMENT_N": self.n,
            "ARGUMENT_K": self.k,
            "ARGUMENT_F": self.f,
            "SOURCE": self.source,
            "LENGTH": "64" if self.source == "x" else "256",
        }
        text = re.sub("|".join(map(re.escape, parts)), lambda it: parts[it[0]], KERNEL)
        return re.sub(r"<< (.*?) ; (.*?) >>", lambda it: it[1 + is_repaired], text)


ACCESS = [
    Fault(
        "read_past_the_view", "access", r"read lies outside %xs.*index %next is 64.*extent is 64",
        """%r = view.load %xs[<< %next ; %i >>] : view<64xi32> -> i32 // here
        KEEP""",
    ),
    Fault(
        "write_before_the_view", "access", r"write lies outside %ys.*is -1,",
        """%back = index.sub %i, %n : index
        view.store %own, %ys[%back] : i32, view<256xi32> // here""",
        n="<< 1 ; 0 >>",
    ),
    Fault(
        "column_past_its_row", "access", r"on axis 1 the index %n is 4, and the extent is 4",
        """%rows = buffer.view %y[%start] : buffer -> view<64x4xi32>
        view.store %own, %rows[%i, %n] : i32, view<64x4xi32> // here""",
        n="<< 4 ; 3 >>",
    ),
    Fault(
        "view_larger_than_its_buffer", "access", r"allocation of %x.*4 bytes from byte 256, .* 256",
        """%long = buffer.view %x[%start] : buffer -> view<128xi32>
        %r = view.load %long[<< %next ; %i >>] : view<128xi32> -> i32 // here
        KEEP""",
    ),
    Fault(
        "vector_over_the_end", "access", r"is 61 for 4 elements",
        """%v = vector.load %xs[%n] : view<64xi32> -> vector<4xi32> // here
        %r = vector.extract %v[3] : vector<4xi32> -> i32
        KEEP""",
        n="<< 61 ; 60 >>",
    ),
    Fault(
        "mask_one_too_long", "access", r"an active lane has the index 64, and the extent is 64",
        """%mask = vector.mask.range [%i to %n step %c1] : index -> vector<4xi1>
        %none = vector.constant 0 : vector<4xi32>
        %v = vector.load.mask %xs[%i], %mask, %none : view<64xi32>, vector<4xi1>, vector<4xi32> // here
        %r = vector.extract %v[3] : vector<4xi32> -> i32
        KEEP""",
        n="<< 65 ; 64 >>",
    ),
    Fault(
        "gather_from_data", "access", r"a lane is at element 64, and the view spans 64",
        """%steps = vector.load %xs[0] : view<64xi32> -> vector<4xi32>
        %v = vector.gather %xs[%n][%steps] : view<64xi32>, vector<4xi32> -> vector<4xi32> // here
        %r = vector.extract %v[3] : vector<4xi32> -> i32
        KEEP""",
        n="<< 61 ; 60 >>",
    ),
    Fault(
        "index_from_data", "access", r"index %at is 64",
        """%word = view.load %xs[%i] : view<64xi32> -> i32
        %more = scalar.addi %word, %k : i32
        %at = index.cast %more : i32 to index
        %r = view.load %xs[%at] : view<64xi32> -> i32 // here
        KEEP""",
        k="<< 1 ; 0 >>",
    ),
    Fault(
        "index_through_own_store", "access", r"index %at is 64",
        """%more = scalar.addi %own, %k : i32
        view.store %more, %ys[%i] : i32, view<256xi32>
        %word = view.load %ys[%i] : view<256xi32> -> i32
        %at = index.cast %word : i32 to index
        %r = view.load %xs[%at] : view<64xi32> -> i32 // here
        KEEP""",
        k="<< 1 ; 0 >>",
    ),
    Fault(
        "loop_one_too_far", "access", r"index %j is 64",
        """%r = scf.for %j = [%c0 to %n step %c1](%sum = %own : i32) -> (i32) {
        %v = view.load %xs[%j] : view<64xi32> -> i32 // here
        %more = scalar.addi %sum, %v : i32
        scf.yield %more : i32
        }
        KEEP""",
        n="<< 65 ; 64 >>",
    ),
    Fault(
        "atomic_past_the_end", "access", r"atomic access lies outside %ys",
        "view.atomic.reduce<addi> %own, %ys[%n] {ordering = relaxed, scope = device}"
        " : i32, view<256xi32> // here",
        n="<< 256 ; 255 >>",
    ),
    Fault(
        "fragment_below_the_matrix", "access", r"on axis 0 the index %n is 1 for 16 elements",
        """%matrix = buffer.view %y[%start] : buffer -> view<16x16xf32>
        %zeros = vector.constant 0.0 : vector<8xf32>
        %sum = vector.fragment<init> %zeros shape [%c16, %c16] : vector<8xf32>
        vector.fragment.store<result> %sum, %matrix[%n, %c0] shape [%c16, %c16] : vector<8xf32>, view<16x16xf32> // here""",
        n="<< 1 ; 0 >>", width=32,
    ),
    Fault(
        "misaligned_view", "access", r"misaligned: it starts 2 bytes past a multiple of 4",
        """%skip = index.cast %n : index to offset
        %odd = buffer.view %y[%skip] : buffer -> view<64xi32>
        view.store %own, %odd[%i] : i32, view<64xi32> // here""",
        n="<< 2 ; 4 >>",
    ),
    Fault(
        "misaligned_but_not_by_packing", "access", r"misaligned: it starts 2 bytes past",
        """%size = index.constant << 2 ; 34 >> : offset
        %skip = index.scale %n, %size : index, offset -> offset
        %words = buffer.view %x[%skip] : buffer -> view<8xi32>
        %r = view.load %words[0] : view<8xi32> -> i32 // here
        KEEP""",
        n="1",
    ),
    Fault(
        "past_workgroup_memory", "access", r"allocation of %shared.*from byte 256",
        """%long = buffer.view %shared[%start] : buffer -> view<128xi32>
        view.store %own, %long[<< %next ; %i >>] : i32, view<128xi32> // here""",
    ),
    Fault(
        "past_private_memory", "access", r"allocation of %stack.*from byte 256",
        """%stack = buffer.alloca<private> align(4) %bytes : buffer
        %slots = buffer.view %stack[%start] : buffer -> view<128xi32>
        view.store %own, %slots[%n] : i32, view<128xi32> // here
        %r = view.load %slots[%n] : view<128xi32> -> i32
        KEEP""",
        n="<< 64 ; 63 >>",
    ),
    Fault(
        "copy_too_many_bytes", "access", r"read lies outside the allocation of %x.*260 bytes",
        """%count = index.cast %n : index to offset
        scf.if %first {
        buffer.copy %x[%start], %y[%start], %count // here
        }""",
        n="<< 260 ; 256 >>",
    ),
    Fault(
        "chosen_buffer_too_short", "access", r"lies in no allocation",
        """%small = index.cmp eq, %n, %c0 : index
        %either = scf.select %small, %x, %y : buffer
        %long = buffer.view %either[%start] : buffer -> view<128xi32>
        view.store %own, %long[%next] : i32, view<128xi32> // here""",
        n="<< 0 ; 1 >>",
    ),
    Fault(
        "inside_a_call", "access", r"read lies outside %from",
        """%r = func.call @fetch(%xs, << %next ; %i >>) : (view<64xi32>, index) -> (i32)
        KEEP""",
        marker="// in fetch",
    ),
]  # fmt: skip

VALUE = [
    Fault(
        "false_range", "value", r"`range\(%next, 0, 63\)` is false: %next = 64",
        """%known = index.assume %next [range(%next, 0, << 63 ; 64 >>)] : index // here
        view.store %own, %ys[%known] : i32, view<256xi32>""",
    ),
    Fault(
        "false_multiple", "value", r"`mul\(%n, 16\)` is false: %n = 24",
        """%known = index.assume %n [range(%n, 0, 128), mul(%n, 16)] : index // here
        %rest = index.rem %known, %c16 : index
        %r = index.cast %rest : index to i32
        KEEP""",
        n="<< 24 ; 32 >>",
    ),
    Fault(
        "false_order", "value", r"`lt\(%i, %n\)` is false: %i = 63, %n = 63",
        """%known = index.assume %i [lt(%i, %n)] : index // here
        view.store %own, %ys[%known] : i32, view<256xi32>""",
        n="<< 63 ; 64 >>",
    ),
    Fault(
        "false_of_loaded_data", "value", r"`ne\(%word, 7\)` is false: %word = 7",
        """%word = view.load %xs[%i] : view<64xi32> -> i32
        %r = scalar.assume %word [ne(%word, << 7 ; 70 >>)] : i32 // here
        KEEP""",
    ),
    Fault(
        "false_where_of_the_kernel", "value", r"`where` clause `pow2\(%n\)` is false: %n = 48",
        """%r = index.cast %n : index to i32
        KEEP""",
        n="<< 48 ; 32 >>", where="where [pow2(%n)] { // here",
    ),
    Fault(
        "false_where_of_a_function", "value", r"`where` clause `mul\(%k, 2\)` is false: %k = -3",
        """%r = func.call @halve(%k) : (i32) -> (i32) // here
        KEEP""",
        k="<< -3 ; -4 >>",
    ),
    Fault(
        "false_alignment", "value", r"%x is aligned to 4096 bytes is false",
        "%aligned = buffer.assume.alignment %x {minimum_alignment = << 4096 ; 256 >>} : buffer // here"
        """
        %words = buffer.view %aligned[%start] : buffer -> view<64xi32>
        %r = view.load %words[%i] : view<64xi32> -> i32
        KEEP""",
    ),
    Fault(
        "false_extent", "value", r"extent that `view.refine` promises on axis 0: it is 63, and not 64",
        """%some = buffer.view %x[%start] : buffer -> view<[%n]xi32>
        %all = view.refine %some : view<[%n]xi32> -> view<64xi32> // here
        %r = view.load %all[%i] : view<64xi32> -> i32
        KEEP""",
        n="<< 63 ; 64 >>",
    ),
    Fault(
        "false_noalias", "value", r"%x and %y do not overlap is false: they share 1024 bytes",
        """%a, %b = buffer.assume.noalias %x, %y : buffer, buffer // here
        %as = buffer.view %a[%start] : buffer -> view<64xi32>
        %bs = buffer.view %b[%start] : buffer -> view<64xi32>
        %v = view.load %as[%i] : view<64xi32> -> i32
        view.store %v, %bs[%i] : i32, view<64xi32>""",
        source="<< y ; z >>",
    ),
    Fault(
        "nan_result", "value", r"`scalar.sqrtf` promise `not_nan\(%root\)`.*%root = NaN, %f = -4.0",
        """%root = scalar.sqrtf<nnan> %f : f32 // here
        %r = scalar.bitcast %root : f32 to i32
        KEEP""",
        f="<< -4.0 ; 4.0 >>",
    ),
    Fault(
        "infinite_operand", "value", r"`not_inf\(%f\)`.*%f = inf",
        """%unit = scalar.constant 1.0 : f32
        %share = scalar.divf<ninf> %unit, %f : f32 // here
        %r = scalar.bitcast %share : f32 to i32
        KEEP""",
        f="<< inf ; 8.0 >>",
    ),
    Fault(
        "infinite_lane", "value", r"`finite\(%scaled\)`.*%scaled = inf, .*in lane 2",
        """%words = vector.load %xs[0] : view<64xi32> -> vector<4xi32>
        %reals = vector.sitofp %words : vector<4xi32> to vector<4xf32>
        %factor = vector.splat %f : vector<4xf32>
        %scaled = vector.mulf<nnan|ninf> %reals, %factor : vector<4xf32> // here
        %last = vector.extract %scaled[3] : vector<4xf32> -> f32
        %r = scalar.bitcast %last : f32 to i32
        KEEP""",
        f="<< 3.0e38 ; 3.0e37 >>",
    ),
]  # fmt: skip


def binary(name: str, says: str, op: str, k: str) -> Fault:
    body = f"%r = scalar.{op} : i32 // here\nKEEP"
    return Fault(name, "operation", says, body, k=k)


OPERATION = [
    binary("zero_divisor", r"divisor of `scalar.divsi`.*%k = 0", "divsi %own, %k", "<< 0 ; 3 >>"),
    binary("zero_in_one_lane", r"%own = 0", "remui %k, << %own ; %k >>", "9"),
    binary("long_shift", r"`range\(%k, 0, 31\)`.*%k = 32", "shli %own, %k", "<< 32 ; 31 >>"),
    binary("negative_shift", r"%k = -1", "shrui %own, %k", "<< -1 ; 0 >>"),
    binary("signed_sum", r"overflows signed `i32`: %own = 63", "addi<nsw> %own, %k", "<< 2147483585 ; 2147483584 >>"),
    binary("unsigned_difference", r"overflows unsigned.*%k = 62", "subi<nuw> %k, %own", "<< 62 ; 63 >>"),
    binary("signed_product", r"`scalar.muli` overflows", "muli<nsw> %k, %k", "<< 46341 ; 46340 >>"),
    binary("bits_shifted_out", r"`scalar.shli` overflows unsigned", "shli<nuw> %own, %k", "<< 27 ; 26 >>"),
    Fault(
        "least_over_minus_one", "operation", r"`scalar.divsi` overflows.*%k = -1",
        """%least = scalar.constant -2147483648 : i32
        %r = scalar.divsi %least, %k : i32 // here
        KEEP""",
        k="<< -1 ; -2 >>",
    ),
    Fault(
        "wide_product", "operation", r"overflows signed `i64`: %wide = 3037000500",
        """%wide = index.cast %n : index to i64
        %square = scalar.muli<nsw> %wide, %wide : i64 // here
        %r = scalar.trunci %square : i64 to i32
        KEEP""",
        n="<< 3037000500 ; 3037000499 >>",
    ),
    Fault(
        "zero_index_divisor", "operation", r"divisor of `index.div` needs `gt\(%n, 0\)`",
        """%part = index.div %i, %n : index // here
        view.store %own, %ys[%part] : i32, view<256xi32>""",
        n="<< 0 ; 1 >>",
    ),
    Fault(
        "float_too_large", "operation", r"no result of 32 bits: %f = 2147483600.0",
        """%r = scalar.fptosi %f : f32 to i32 // here
        KEEP""",
        f="<< 2147483648.0 ; -2147483648.0 >>",
    ),
]  # fmt: skip

RACES = r"of %shared races with another work-item"
RACE = [
    Fault(
        "no_barrier_before_reading", "race", RACES,
        """FILL // other
        <<  ; BARRIER >>
        %r = view.load %tile[%mirror] : view<64xi32> -> i32 // here
        KEEP""",
    ),
    Fault(
        "no_barrier_before_reuse", "race", RACES,
        """FILL
        BARRIER
        %r = view.load %tile[%mirror] : view<64xi32> -> i32 // other
        <<  ; BARRIER >>
        view.store %r, %tile[%i] : i32, view<64xi32> // here""",
    ),
    Fault(
        "no_barrier_between_trips", "race", RACES,
        """scf.for %trip = [%c0 to %n step %c1] {
        FILL // here
        BARRIER
        %r = view.load %tile[%mirror] : view<64xi32> -> i32 // other
        KEEP
        <<  ; BARRIER >>
        }""",
        n="2",
    ),
    Fault(
        "two_writers", "race", RACES,
        """%slot = index.div %i, %n : index
        view.store %own, %tile[%slot] : i32, view<64xi32> // other // here""",
        n="<< 2 ; 1 >>",
    ),
    Fault(
        "writer_among_the_readers", "race", RACES,
        """FILL
        BARRIER
        %r = view.load %tile[0] : view<64xi32> -> i32 // other
        KEEP
        <<  ; BARRIER >>
        %last = index.cmp eq, %i, %c63 : index
        scf.if %last {
        view.store %own, %tile[0] : i32, view<64xi32> // here
        }""",
    ),
    Fault(
        "subgroup_barrier_between_subgroups", "race", RACES,
        """%beside = index.xori %i, %c1 : index
        FILL // other
        SUBGROUP
        %r = view.load %tile[<< %mirror ; %beside >>] : view<64xi32> -> i32 // here
        KEEP""",
    ),
    Fault(
        "bytes_of_one_word", "race", RACES,
        """%octets = buffer.view %shared[%start] : buffer -> view<256xi8>
        %low = scalar.trunci %own : i32 to i8
        view.store %low, %octets[%i] : i8, view<256xi8> // other
        scf.if %first {
        view.store %own, %tile[%n] : i32, view<64xi32> // here
        }""",
        n="<< 15 ; 16 >>",
    ),
    Fault(
        "overlapping_vectors", "race", RACES + ": it takes 16 bytes",
        """%few = index.cmp ult, %i, %c16 : index
        scf.if %few {
        %at = index.mul %i, %n : index
        %four = vector.splat %own : vector<4xi32>
        vector.store %four, %tile[%at] : vector<4xi32>, view<64xi32> // other // here
        }""",
        n="<< 3 ; 4 >>",
    ),
    Fault(
        "read_among_atomics", "race", RACES,
        """FILL
        BARRIER
        view.atomic.reduce<addi> %own, %tile[0] {ordering = relaxed, scope = workgroup} : i32, view<64xi32> // other
        <<  ; BARRIER >>
        %r = view.load %tile[0] : view<64xi32> -> i32 // here
        KEEP""",
    ),
    Fault(
        "never_written", "race", r"nothing has written: at byte 252",
        """%some = index.cmp ult, %i, %n : index
        scf.if %some {
        FILL
        }
        BARRIER
        %r = view.load %tile[%mirror] : view<64xi32> -> i32 // here
        KEEP""",
        n="<< 63 ; 64 >>",
    ),
    Fault(
        "global_data_across_a_workgroup_barrier", "race", r"read of %y races with another work-item, since a barrier on workgroup memory does not order global memory: it takes 4 bytes",
        """view.store %own, %ys[%i] : i32, view<256xi32> // other
        << BARRIER ; kernel.barrier<global> scope(workgroup) ordering(acq_rel) >>
        %r = view.load %ys[%mirror] : view<256xi32> -> i32 // here
        view.store %r, %xs[%i] : i32, view<64xi32>""",
        only_on_cpu=True,
    ),
    Fault(
        "only_own_global_data_may_cross", "race", r"read of %y races with another work-item, since a barrier",
        """view.store %own, %ys[%i] : i32, view<256xi32> // other
        BARRIER
        %r = view.load %ys[<< %mirror ; %i >>] : view<256xi32> -> i32 // here
        view.store %r, %xs[%i] : i32, view<64xi32>""",
        only_on_cpu=True,
    ),
    Fault(
        "workgroups_write_one_place", "race", r"write of %y races with another workgroup",
        "view.store %own, %ys[<< %i ; %id >>] : i32, view<256xi32> // other // here",
        groups=2, only_on_cpu=True,
    ),
    Fault(
        "sum_without_an_atomic", "race", r"of %y races with another workgroup",
        """scf.if %first {
        << view.store %k, %ys[0] ; view.atomic.reduce<addi> %k, %ys[0] {ordering = relaxed, scope = device} >> : i32, view<256xi32> // other // here
        }""",
        groups=3, only_on_cpu=True,
    ),
    Fault(
        "stencil_in_place", "race", r"races with another workgroup",
        """%all = buffer.view %x[%start] : buffer -> view<256xi32>
        %right = index.add %id, %c1 : index
        %r = view.load %all[%right] : view<256xi32> -> i32 // other
        KEEP // here""",
        source="<< y ; z >>", groups=2, only_on_cpu=True,
    ),
    Fault(
        "handed_over_without_acquire", "race", r"read of %y races with another workgroup",
        """scf.if %first {
        view.store %k, %ys[%group] : i32, view<256xi32> // other
        %turn = view.atomic.rmw<addi> %k, %ys[255] {ordering = << relaxed ; acq_rel >>, scope = device} : i32, view<256xi32> -> i32
        %last = scalar.cmpi eq, %turn, %k : i32
        scf.if %last {
        %r = view.load %ys[0] : view<256xi32> -> i32 // here
        KEEP
        }
        }""",
        groups=2, only_on_cpu=True,
    ),
]  # fmt: skip

FAULTS = ACCESS + VALUE + OPERATION + RACE


def program(faults: list[Fault], is_repaired: bool) -> str:
    return FUNCTIONS + "".join(fault.text(is_repaired) for fault in faults)
