//! Ops of any dialect: their parts by position, and moving, cloning and erasing them.

use super::{Attr, Block, Ctx, Loc, Op, Region, Type, Value, shim, string_ref, text};
use crate::{Diagnostic, Kind};
use mlir_sys::*;
use smallvec::SmallVec;
use std::{ffi::c_void, ptr};

/// The iterators over an op's parts know their length and run both ways.
pub trait Parts<T>: ExactSizeIterator<Item = T> + DoubleEndedIterator + Clone {}
impl<T, I: ExactSizeIterator<Item = T> + DoubleEndedIterator + Clone> Parts<T> for I {}

impl Op {
    /// `None` for an op of another dialect.
    pub fn kind(self) -> Option<Kind> {
        Kind::ALL
            .get(unsafe { shim::loomOpKind(self.0) } as usize)
            .copied()
    }

    pub fn mlir_name(&self) -> &str {
        unsafe { text(mlirIdentifierStr(mlirOperationGetName(self.0))) }
    }

    pub fn ctx(self) -> Ctx {
        Ctx(unsafe { mlirOperationGetContext(self.0) })
    }

    pub fn loc(self) -> Loc {
        Loc(unsafe { mlirOperationGetLocation(self.0) })
    }

    pub fn set_loc(self, loc: Loc) {
        unsafe { mlirOperationSetLocation(self.0, loc.0) }
    }

    pub fn operand_count(self) -> usize {
        unsafe { mlirOperationGetNumOperands(self.0) as usize }
    }

    pub fn operand(self, index: usize) -> Value {
        assert!(
            index < self.operand_count(),
            "`{}` has no operand {index}",
            self.name()
        );
        Value(unsafe { mlirOperationGetOperand(self.0, index as isize) })
    }

    /// All operands, with those that only types and predicates mention.
    pub fn operands(self) -> impl Parts<Value> {
        (0..self.operand_count()).map(move |index| self.operand(index))
    }

    pub fn set_operand(self, index: usize, value: Value) {
        assert!(
            index < self.operand_count(),
            "`{}` has no operand {index}",
            self.name()
        );
        unsafe { mlirOperationSetOperand(self.0, index as isize, value.0) }
    }

    /// Replaces all operands. It leaves segment sizes and references as they are.
    pub fn set_operands(self, values: &[Value]) {
        unsafe { mlirOperationSetOperands(self.0, values.len() as isize, values.as_ptr().cast()) }
    }

    pub fn result_count(self) -> usize {
        unsafe { mlirOperationGetNumResults(self.0) as usize }
    }

    pub fn result(self, index: usize) -> Value {
        assert!(
            index < self.result_count(),
            "`{}` has no result {index}",
            self.name()
        );
        Value(unsafe { mlirOperationGetResult(self.0, index as isize) })
    }

    pub fn results(self) -> impl Parts<Value> {
        (0..self.result_count()).map(move |index| self.result(index))
    }

    pub fn region_count(self) -> usize {
        unsafe { mlirOperationGetNumRegions(self.0) as usize }
    }

    pub fn region(self, index: usize) -> Region {
        assert!(
            index < self.region_count(),
            "`{}` has no region {index}",
            self.name()
        );
        Region(unsafe { mlirOperationGetRegion(self.0, index as isize) })
    }

    pub fn regions(self) -> impl Parts<Region> {
        (0..self.region_count()).map(move |index| self.region(index))
    }

    pub fn successors(self) -> impl Parts<Block> {
        let count = unsafe { mlirOperationGetNumSuccessors(self.0) };
        (0..count).map(move |index| Block(unsafe { mlirOperationGetSuccessor(self.0, index) }))
    }

    pub fn set_successor(self, index: usize, block: Block) {
        assert!(
            index < self.successors().len(),
            "`{}` has no successor {index}",
            self.name()
        );
        unsafe { mlirOperationSetSuccessor(self.0, index as isize, block.0) }
    }

    pub fn named_attr(self, name: &str) -> Option<Attr> {
        unsafe { Attr::from_raw(mlirOperationGetAttributeByName(self.0, string_ref(name))) }
    }

    /// Sets an attribute, or removes it.
    pub fn set_named_attr(self, name: &str, value: Option<Attr>) {
        let name = string_ref(name);
        match value {
            Some(value) => unsafe { mlirOperationSetAttributeByName(self.0, name, value.0) },
            None => _ = unsafe { mlirOperationRemoveAttributeByName(self.0, name) },
        }
    }

    /// All attributes, as one dictionary. Ops with equal attributes give the same handle.
    pub fn attributes(self) -> Attr {
        Attr(unsafe { shim::loomOpAttributes(self.0) })
    }

    pub fn parent_block(self) -> Option<Block> {
        unsafe { Block::from_raw(mlirOperationGetBlock(self.0)) }
    }

    pub fn parent(self) -> Option<Op> {
        unsafe { Op::from_raw(mlirOperationGetParentOperation(self.0)) }
    }

    pub fn next(self) -> Option<Op> {
        unsafe { Op::from_raw(mlirOperationGetNextInBlock(self.0)) }
    }

    pub fn previous(self) -> Option<Op> {
        unsafe { Op::from_raw(shim::loomOpPrevious(self.0)) }
    }

    /// Whether this op comes before `other`, which is in the same block.
    pub fn is_before(self, other: Op) -> bool {
        unsafe { mlirOperationIsBeforeInBlock(self.0, other.0) }
    }

    /// Whether `other` is this op or lies in its regions, at any depth.
    pub fn contains(self, other: Op) -> bool {
        std::iter::successors(Some(other), |op| op.parent()).any(|op| op == self)
    }

    /// Visits this op and then those in its regions, in order. `visit` must erase nothing.
    pub fn walk(self, visit: &mut impl FnMut(Op)) {
        visit(self);
        for block in self.regions().flat_map(Region::blocks) {
            block.ops().for_each(|op| op.walk(visit));
        }
    }

    /// Moves the op into `block`, before an op of that block or else to its end.
    pub fn move_to(self, block: Block, before: Option<Op>) {
        unsafe {
            if self.parent_block().is_some() {
                mlirOperationRemoveFromParent(self.0);
            }
            match before {
                Some(before) => mlirBlockInsertOwnedOperationBefore(block.0, before.0, self.0),
                None => mlirBlockAppendOwnedOperation(block.0, self.0),
            }
        }
    }

    /// Erases an op whose results are not used.
    pub fn erase(self) {
        assert!(
            self.results().all(|it| !it.is_used()),
            "`{}` is still used",
            self.name()
        );
        self.discard();
    }

    /// Erases an op whose remaining users will all be discarded too.
    pub fn discard(self) {
        unsafe { shim::loomOpDiscard(self.0) }
    }

    /// Replaces each result by a value, and erases the op.
    pub fn replace_with(self, values: &[Value]) {
        for (result, value) in self.results().zip(values) {
            result.replace_with(*value);
        }
        self.erase();
    }
}

/// The parts of an op that is about to be made.
pub struct OpState<'a> {
    pub loc: Loc,
    pub operands: &'a [Value],
    pub attributes: &'a [(&'a str, Attr)],
    pub results: &'a [Type],
    pub successors: &'a [Block],
    pub regions: usize,
}

impl OpState<'_> {
    /// The op is in no block yet, and its regions are empty.
    pub fn create(&self, kind: Kind) -> Op {
        self.create_as(kind as isize, "")
    }

    pub(crate) fn create_foreign(&self, name: &str) -> Op {
        self.create_as(-1, name)
    }

    fn create_as(&self, kind: isize, name: &str) -> Op {
        let ctx = self.loc.ctx();
        let mut attributes: SmallVec<[_; 4]> =
            self.attributes.iter().map(|it| ctx.named(*it)).collect();
        let mut state = MlirOperationState {
            name: string_ref(name),
            location: self.loc.0,
            nResults: self.results.len() as isize,
            results: self.results.as_ptr().cast_mut().cast(),
            nOperands: self.operands.len() as isize,
            operands: self.operands.as_ptr().cast_mut().cast(),
            nRegions: self.regions as isize,
            regions: ptr::null_mut(),
            nSuccessors: self.successors.len() as isize,
            successors: self.successors.as_ptr().cast_mut().cast(),
            nAttributes: attributes.len() as isize,
            attributes: attributes.as_mut_ptr(),
            enableResultTypeInference: false,
        };
        Op(unsafe { shim::loomOpCreate(kind, &mut state) })
    }
}

/// Maps the values of an original to those of its copy.
pub struct Mapping(*mut shim::LoomMapping);

impl Default for Mapping {
    fn default() -> Self {
        Self(unsafe { shim::loomMappingCreate() })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        unsafe { shim::loomMappingDestroy(self.0) }
    }
}

impl Mapping {
    pub fn insert(&mut self, from: Value, to: Value) {
        unsafe { shim::loomMappingInsert(self.0, from.0, to.0) }
    }

    /// The value that `from` is mapped to, or else `from`.
    pub fn get(&self, from: Value) -> Value {
        Value(unsafe { shim::loomMappingLookup(self.0, from.0) })
    }

    /// A deep copy that is in no block yet. Its values are added to the mapping.
    pub fn clone_op(&mut self, op: Op) -> Op {
        Op(unsafe { shim::loomOpClone(op.0, self.0, true) })
    }

    /// A copy whose regions have no blocks.
    pub fn clone_without_regions(&mut self, op: Op) -> Op {
        Op(unsafe { shim::loomOpClone(op.0, self.0, false) })
    }
}

impl Op {
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        self.loc().error(message)
    }
}

impl Op {
    /// Each symbol that an attribute of another dialect names, on this op or in it, with the op that has
    /// the attribute.
    pub fn foreign_references(self) -> Vec<(Op, super::Text)> {
        unsafe extern "C" fn add(op: MlirOperation, name: MlirStringRef, found: *mut c_void) {
            unsafe {
                (*found.cast::<Vec<(Op, super::Text)>>()).push((Op(op), super::text(name).into()))
            }
        }
        let mut found = Vec::new();
        unsafe { shim::loomWalkForeignReferences(self.0, Some(add), (&raw mut found).cast()) };
        found
    }
}
