//! Kernels, their coordinates and their collectives.

use super::{Raised, Raiser, neighbour, type_of, unsupported};
use loom_dialects::{
    Attr, Builder, Field, Kind, Mapping, Op, Ty, Value,
    ops::marks,
    words::{Ordering, Scope},
};

/// The case of one of MLIR's enums: the last word of `#gpu<dim x>` or `#vector.kind<add>`.
pub fn enum_case(op: Op, attribute: &str) -> Option<String> {
    let printed = op.named_attr(attribute)?.to_string();
    Some(
        printed
            .trim_end_matches('>')
            .rsplit(['<', ' '])
            .next()?
            .to_owned(),
    )
}

/// Loom's name for a kind of reduction of the `gpu` or the `vector` dialect.
pub fn combiner(op: Op, attribute: &str, ty: &Ty) -> Raised<String> {
    let kind = enum_case(op, attribute).ok_or_else(|| unsupported(op, " with a region"))?;
    let is_float = ty.element().is_some_and(|it| it.is_float());
    Ok(match kind.as_str() {
        "add" | "mul" if is_float => kind + "f",
        "add" | "mul" | "and" | "or" | "xor" => kind + "i",
        _ => kind,
    })
}

/// Makes the `kernel.def` for a `gpu.func`, before its container.
pub fn kernel(function: Op, container: Op) -> Raised {
    let mut name = function.symbol_name().unwrap_or_default().to_string();
    let export = name.clone();
    // Outlining gives a `gpu.module` the name of its kernel.
    while container.is_named(&name) || neighbour(container, &name).is_some() {
        name += ".raised";
    }
    let old = function
        .region(0)
        .entry()
        .filter(|block| block.next().is_none());
    let old = old.ok_or_else(|| unsupported(function, " unless it has one block; use `scf`"))?;
    let at = Builder::before(container).with_loc(function.loc());
    let kernel = at.op(Kind::KernelDef).set(Field::SymName, name.as_str());
    let kernel = kernel
        .attr(
            Field::Export,
            (name != export).then(|| at.ctx().string(&export)),
        )
        .finish();
    launch_region(function, kernel)?;
    function.set_named_attr(marks::RAISED, Some(at.ctx().string(&name)));

    let body = kernel.region(1).add_block(&[]);
    let mut raiser = Raiser {
        b: Builder::at_end(body, function.loc()),
        values: Mapping::default(),
        windows: Default::default(),
    };
    let parameters = function
        .named_attr("function_type")
        .and_then(Attr::input_count)
        .unwrap_or(0);
    let shared = function
        .named_attr("workgroup_attributions")
        .and_then(Attr::int)
        .unwrap_or(0);
    for (position, argument) in old.arguments().enumerate() {
        if position >= parameters {
            let is_shared = position < parameters + shared as usize;
            raiser.allocate(
                argument,
                Some(if is_shared { "workgroup" } else { "private" }),
                16,
            )?;
        } else if argument
            .mlir_type()
            .builtin_shape()
            .is_some_and(|it| it.layout.is_some())
        {
            raiser.memref_parameter(argument)?;
        } else {
            let new = body.add_argument(at.ctx().ty(&type_of(argument)?), argument.loc());
            raiser.values.insert(argument, new);
        }
    }
    raiser.block(old, body)
}

/// The sizes that outlining recorded are constants. Without them, the counts are the workload.
fn launch_region(function: Op, kernel: Op) -> Raised {
    let known = |name| function.named_attr(name).and_then(Attr::i32s);
    let size = known("known_block_size");
    let size = size.ok_or_else(|| unsupported(function, " without `known_block_size`"))?;
    let grid = known("known_grid_size");
    let workload = vec![(Ty::INDEX, function.loc()); if grid.is_some() { 0 } else { 3 }];
    let block = kernel.region(0).add_block(&workload);
    let b = Builder::at_end(block, function.loc());
    let constant = |size: i32| b.index(size.into());
    let counts: Vec<Value> = block
        .arguments()
        .chain(grid.into_iter().flatten().map(constant))
        .collect();
    let sizes: Vec<Value> = size.into_iter().map(constant).collect();
    let config = b
        .op(Kind::KernelLaunchConfig)
        .values(Field::Workgroups, counts);
    config.values(Field::WorkgroupSize, sizes).finish();
    Ok(())
}

impl Raiser {
    pub(super) fn gpu(&mut self, op: Op, name: &str) -> Raised {
        let query = match name {
            "thread_id" => Kind::KernelWorkitemId,
            "block_id" => Kind::KernelWorkgroupId,
            "block_dim" => Kind::KernelWorkgroupSize,
            "grid_dim" => Kind::KernelWorkgroupCount,
            "global_id" => Kind::KernelWorkitemDispatchId,
            "lane_id" => Kind::KernelSubgroupLaneId,
            "subgroup_id" => Kind::KernelSubgroupId,
            "num_subgroups" => Kind::KernelSubgroupCount,
            "subgroup_size" => Kind::KernelSubgroupSize,
            _ => return self.collective(op, name),
        };
        let axis = enum_case(op, "dimension").map(|axis| op.ctx().string(&axis));
        self.define(
            op,
            self.b
                .op(query)
                .attr(Field::Axis, axis)
                .finish_as(&Ty::INDEX),
        )
    }

    fn collective(&mut self, op: Op, name: &str) -> Raised {
        let operands = self.operands(op, 0)?;
        let new = match name {
            "return" => self.b.op(Kind::KernelReturn),
            "barrier" => {
                // MLIR's barrier orders every memory that the workgroup can see.
                for space in ["workgroup", "global"] {
                    let barrier = self.b.op(Kind::KernelBarrier).set(Field::Space, space);
                    barrier
                        .set(Field::Scope, Scope::Workgroup)
                        .set(Field::Ordering, Ordering::AcqRel)
                        .finish();
                }
                return Ok(());
            }
            "shuffle" => {
                let mode = enum_case(op, "mode")
                    .unwrap_or_default()
                    .replace("idx", "index");
                self.build(Kind::KernelSubgroupShuffle, &operands)
                    .set(Field::Mode, mode.as_str())
            }
            "all_reduce" | "subgroup_reduce" => {
                let kind = combiner(op, "op", &operands[0].ty())?;
                let size = op.named_attr("cluster_size").and_then(Attr::int);
                let stride = size
                    .and(op.named_attr("cluster_stride"))
                    .and_then(Attr::int);
                let scope = match name {
                    "all_reduce" => Kind::KernelWorkgroupReduce,
                    _ => Kind::KernelSubgroupReduce,
                };
                (self.build(scope, &operands).set(Field::Kind, kind.as_str()))
                    .attr(Field::ClusterSize, size.map(|it| op.ctx().int(it)))
                    .attr(Field::ClusterStride, stride.map(|it| op.ctx().int(it)))
            }
            _ => return Err(unsupported(op, "")),
        };
        let types: Raised<Vec<Ty>> = op.results().map(type_of).collect();
        self.replace(op, new.results(types?).finish());
        Ok(())
    }
}
