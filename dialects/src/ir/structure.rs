//! Regions, blocks and values.

use super::{Block, Ctx, Loc, Op, Region, Type, Value, op::Parts, shim};
use mlir_sys::*;
use std::{iter::successors, ptr};

impl Region {
    pub fn parent_op(self) -> Op {
        Op(unsafe { shim::loomRegionParent(self.0) })
    }

    pub fn entry(self) -> Option<Block> {
        unsafe { Block::from_raw(mlirRegionGetFirstBlock(self.0)) }
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        successors(self.entry(), |block| block.next())
    }

    /// Appends a block with no arguments.
    pub fn add_empty_block(self) -> Block {
        unsafe {
            let block = mlirBlockCreate(0, ptr::null(), ptr::null());
            mlirRegionAppendOwnedBlock(self.0, block);
            Block(block)
        }
    }

    /// Replaces this region's blocks by those of `source`, which is left with none.
    pub fn take_body(self, source: Region) {
        unsafe { mlirRegionTakeBody(self.0, source.0) }
    }
}

impl Block {
    pub fn parent_op(self) -> Option<Op> {
        unsafe { Op::from_raw(mlirBlockGetParentOperation(self.0)) }
    }

    pub fn region(self) -> Region {
        Region(unsafe { mlirBlockGetParentRegion(self.0) })
    }

    pub fn is_entry(self) -> bool {
        self.region().entry() == Some(self)
    }

    pub fn next(self) -> Option<Block> {
        unsafe { Block::from_raw(mlirBlockGetNextInRegion(self.0)) }
    }

    pub fn first(self) -> Option<Op> {
        unsafe { Op::from_raw(mlirBlockGetFirstOperation(self.0)) }
    }

    /// The last op, which is the terminator in a block that has one.
    pub fn last(self) -> Option<Op> {
        unsafe { Op::from_raw(shim::loomBlockLast(self.0)) }
    }

    /// The ops in order. The iterator looks one ahead, so the current op may be moved or erased,
    /// and ops inserted next to it are not visited.
    pub fn ops(self) -> impl Iterator<Item = Op> {
        successors(self.first(), |op| op.next())
    }

    pub fn argument_count(self) -> usize {
        unsafe { mlirBlockGetNumArguments(self.0) as usize }
    }

    pub fn argument(self, index: usize) -> Value {
        assert!(
            index < self.argument_count(),
            "the block has no argument {index}"
        );
        Value(unsafe { mlirBlockGetArgument(self.0, index as isize) })
    }

    pub fn arguments(self) -> impl Parts<Value> {
        (0..self.argument_count()).map(move |index| self.argument(index))
    }

    /// Appends an argument, and binds none of its slots.
    pub fn add_argument(self, ty: Type, loc: Loc) -> Value {
        Value(unsafe { mlirBlockAddArgument(self.0, ty.0, loc.0) })
    }

    /// Erases an argument that is not used.
    pub fn erase_argument(self, index: usize) {
        assert!(
            !self.argument(index).is_used(),
            "the argument is still used"
        );
        unsafe { mlirBlockEraseArgument(self.0, index as u32) }
    }

    /// Moves the block into `region`, before a block of that region or else to its end.
    pub fn move_to(self, region: Region, before: Option<Block>) {
        let null = MlirBlock {
            ptr: ptr::null_mut(),
        };
        unsafe {
            mlirBlockDetach(self.0);
            mlirRegionInsertOwnedBlockBefore(region.0, before.map_or(null, |it| it.0), self.0);
        }
    }

    /// Erases a block whose remaining users and predecessors will all be discarded too.
    pub fn discard(self) {
        unsafe { shim::loomBlockDiscard(self.0) }
    }
}

impl Value {
    pub fn ctx(self) -> Ctx {
        Ctx(unsafe { mlirValueGetContext(self.0) })
    }

    pub fn loc(self) -> Loc {
        Loc(unsafe { mlirValueGetLocation(self.0) })
    }

    /// Sets the location of a block argument, or of the op that defines a result.
    pub fn set_loc(self, loc: Loc) {
        match self.defining_op() {
            Some(op) => op.set_loc(loc),
            None => unsafe { mlirBlockArgumentSetLocation(self.0, loc.0) },
        }
    }

    pub fn mlir_type(self) -> Type {
        Type(unsafe { mlirValueGetType(self.0) })
    }

    pub fn set_mlir_type(self, ty: Type) {
        unsafe { mlirValueSetType(self.0, ty.0) }
    }

    /// `None` for a block argument.
    pub fn defining_op(self) -> Option<Op> {
        unsafe { mlirValueIsAOpResult(self.0).then(|| Op(mlirOpResultGetOwner(self.0))) }
    }

    /// The block that has this argument, or that holds the defining op.
    pub fn block(self) -> Option<Block> {
        match self.defining_op() {
            Some(op) => op.parent_block(),
            None => Some(Block(unsafe { mlirBlockArgumentGetOwner(self.0) })),
        }
    }

    /// The number of this result or argument.
    pub fn position(self) -> usize {
        match self.defining_op() {
            Some(_) => unsafe { mlirOpResultGetResultNumber(self.0) as usize },
            None => unsafe { mlirBlockArgumentGetArgNumber(self.0) as usize },
        }
    }

    /// Each op that uses the value, with the position of the operand.
    pub fn uses(self) -> impl Iterator<Item = (Op, usize)> {
        let present = |operand: MlirOpOperand| (!operand.ptr.is_null()).then_some(operand);
        unsafe {
            let first = present(mlirValueGetFirstUse(self.0));
            successors(first, move |it| present(mlirOpOperandGetNextUse(*it))).map(|it| {
                (
                    Op(mlirOpOperandGetOwner(it)),
                    mlirOpOperandGetOperandNumber(it) as usize,
                )
            })
        }
    }

    pub fn is_used(self) -> bool {
        unsafe { !mlirValueGetFirstUse(self.0).ptr.is_null() }
    }

    /// Makes every use of this value use `other`.
    pub fn replace_with(self, other: Value) {
        if self != other {
            unsafe { mlirValueReplaceAllUsesOfWith(self.0, other.0) }
        }
    }
}
