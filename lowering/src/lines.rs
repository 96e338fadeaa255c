//! Line tables. They are added once a module is in the llvm dialect, so no earlier stage can tell.
//!
//! A location has the calls that it was inlined at, and no function's name. So a request for line tables
//! lists where each function of the source lies, and rides on the module.

use crate::foreign::{DebugUnit, LineFormat};
use loom_dialects::{Attr, Block, Loc, Op, Region, Span};
use rustc_hash::FxHashMap;

const REQUEST: &str = "loom.lines";

/// A line and a column.
type Position = (u32, u32);

/// Where code stands in one of the functions that it has been inlined through.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub position: Position,
}

/// Has the code of a module get line tables. It is linked, and not yet specialized.
pub fn request_lines(module: Op) {
    let ctx = module.ctx();
    let extent = |symbol: Op| {
        let (name, first) = (symbol.symbol_name()?, symbol.loc().span()?);
        let mut last = start_of(&first);
        symbol.walk(&mut |op| {
            let own = op.loc().callers().pop().unwrap_or(op.loc()).span();
            let own = own.filter(|it| it.file == first.file);
            last = own.map_or(last, |it| last.max(start_of(&it)));
        });
        let numbers = [first.line, first.column, last.0, last.1].map(i64::from);
        Some(ctx.array(&[
            ctx.string(&name),
            ctx.string(&first.file),
            ctx.i64s(&numbers),
        ]))
    };
    let extents = Vec::from_iter(module.body().ops().filter_map(extent));
    module.set_named_attr(REQUEST, Some(ctx.array(&extents)));
}

/// Gives `lowered` the request of `module`, and says whether there is one.
pub(crate) fn pass_request_on(module: Op, lowered: Op) -> bool {
    let request = module.named_attr(REQUEST);
    request
        .inspect(|it| lowered.set_named_attr(REQUEST, Some(*it)))
        .is_some()
}

fn start_of(span: &Span) -> Position {
    (span.line, span.column)
}

/// A function of the source.
struct Extent {
    name: String,
    file: String,
    positions: std::ops::RangeInclusive<Position>,
}

impl Extent {
    fn read(stored: Attr) -> Option<Self> {
        let mut parts = stored.elements()?;
        let (name, file) = (parts.next()?.text()?, parts.next()?.text()?);
        let numbers: [i64; 4] = parts.next()?.i64s()?[..].try_into().ok()?;
        let [line, column, last_line, last_column] = numbers.map(|it| it as u32);
        Some(Self {
            name: name.into(),
            file: file.into(),
            positions: (line, column)..=(last_line, last_column),
        })
    }
}

/// The functions of the source.
pub(crate) struct Request(Vec<Extent>);

impl Request {
    pub fn of(lowered: Op) -> Option<Self> {
        let extents = lowered.named_attr(REQUEST)?.elements()?;
        Some(Self(extents.filter_map(Extent::read).collect()))
    }

    /// The innermost first. There are none for code that stands nowhere.
    pub fn frames(&self, loc: Loc) -> Vec<Frame> {
        let frame = |loc: Loc| {
            let span = loc.span()?;
            let position = start_of(&span);
            let mut extents = self.0.iter();
            let around =
                extents.find(|it| it.positions.contains(&position) && it.file == span.file);
            let function = around
                .map(|it| it.name.clone())
                .or_else(|| loc.function_name());
            Some(Frame {
                function: function.unwrap_or("inlined".into()),
                file: span.file,
                position,
            })
        };
        [loc]
            .into_iter()
            .chain(loc.callers())
            .map_while(frame)
            .collect()
    }
}

/// Gives each function of a module in the llvm dialect a line table, in the place of one that is
/// requested. `frames` says where the ops with a location stand, the innermost first.
pub fn attach_lines(converted: Op, format: LineFormat, mut frames: impl FnMut(Loc) -> Vec<Frame>) {
    converted.set_named_attr(REQUEST, None);
    let ctx = converted.ctx();
    let is_defined = |op: &Op| op.mlir_name() == "llvm.func" && op.region(0).entry().is_some();
    let (mut unit, mut inlined) = (None, FxHashMap::default());
    for function in converted.body().ops().filter(is_defined) {
        let symbol = function.symbol_name().unwrap_or_default();
        let ops = || {
            function
                .regions()
                .flat_map(Region::blocks)
                .flat_map(Block::ops)
        };
        let head = frames(function.loc()).pop().unwrap_or_else(|| {
            let first = ops().find_map(|op| frames(op.loc()).pop());
            let (file, position) =
                first.map_or(("loom".into(), (0, 0)), |it| (it.file, it.position));
            Frame {
                function: symbol.to_string(),
                file,
                position,
            }
        });
        let unit = &*unit.get_or_insert_with(|| DebugUnit::new(ctx, &head.file, format));
        let own = unit.function(&head.function, (&head.file, head.position.0));
        let point = |scope, frame: &Frame| {
            let scope = unit.in_file(scope, &frame.file);
            ctx.fused_loc(&[ctx.point_loc(&frame.file, frame.position)], Some(scope))
        };
        let mut translate = |loc: Loc| {
            let mut frames = frames(loc);
            let outermost = frames.pop().unwrap_or(Frame {
                position: (0, 0),
                ..head.clone()
            });
            frames
                .iter()
                .rfold(point(own, &outermost), |caller, frame| {
                    let scope = *(inlined.entry((frame.function.clone(), frame.file.clone())))
                        .or_insert_with(|| unit.function(&frame.function, (&frame.file, 0)));
                    point(scope, frame).inlined_at(caller)
                })
        };
        let mut known = FxHashMap::default();
        for op in ops() {
            op.set_loc(*known.entry(op.loc()).or_insert_with(|| translate(op.loc())));
        }
        function.set_loc(ctx.fused_loc(&[ctx.point_loc(&head.file, head.position)], Some(own)));
    }
}
