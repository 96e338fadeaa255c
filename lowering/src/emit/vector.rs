//! Moving lanes in and out of rank-1 vectors.

use super::Emitter;
use loom_dialects::{Op, Value};

const FROM_ELEMENTS: &str = "vector.from_elements";

/// The op that put a vector together from scalars.
fn maker_of(vector: Value) -> Option<Op> {
    vector
        .defining_op()
        .filter(|op| op.mlir_name() == FROM_ELEMENTS)
}

impl Emitter<'_> {
    fn lane_count(&self, vector: Value) -> usize {
        self.lanes(vector).expect("the value is a vector")
    }

    pub fn splat(&self, scalar: Value, lanes: usize) -> Value {
        let ty = self.vector_ty(lanes, self.element(scalar));
        match self.literal(scalar) {
            Some(literal) => self.constant(ty, literal),
            None => self.vector_of(&vec![scalar; lanes]),
        }
    }

    /// `scalar` in the shape of `like`, which may be a scalar too.
    pub fn splat_like(&self, scalar: Value, like: Value) -> Value {
        self.lanes(like)
            .map_or(scalar, |lanes| self.splat(scalar, lanes))
    }

    /// A vector of one or more scalars.
    pub fn vector_of(&self, scalars: &[Value]) -> Value {
        let ty = self.vector_ty(scalars.len(), self.element(scalars[0]));
        self.value(FROM_ELEMENTS, scalars, &[], ty)
    }

    /// The one scalar that a vector was made from.
    pub(super) fn repeated_scalar(&self, vector: Value) -> Option<Value> {
        let op = maker_of(vector)?;
        op.operands()
            .all(|it| it == op.operand(0))
            .then(|| op.operand(0))
    }

    pub fn extract(&self, vector: Value, lane: usize) -> Value {
        let ty = self.ty(self.element(vector));
        if let Some(literal) = self.literal(vector) {
            return self.constant(ty, literal);
        }
        match maker_of(vector) {
            Some(op) => op.operand(lane),
            None => self.extract_at(vector, self.i32(lane as i64)),
        }
    }

    /// `lane` is an integer that lies in range.
    pub fn extract_at(&self, vector: Value, lane: Value) -> Value {
        self.value(
            "llvm.extractelement",
            &[vector, lane],
            &[],
            self.ty(self.element(vector)),
        )
    }

    pub fn insert(&self, vector: Value, lane: usize, scalar: Value) -> Value {
        self.insert_at(vector, self.i32(lane as i64), scalar)
    }

    /// `lane` is an integer that lies in range.
    pub fn insert_at(&self, vector: Value, lane: Value, scalar: Value) -> Value {
        self.value(
            "llvm.insertelement",
            &[vector, scalar, lane],
            &[],
            vector.mlir_type(),
        )
    }

    /// Each lane of a vector, or a scalar alone.
    pub fn scalars(&self, value: Value) -> Vec<Value> {
        match self.lanes(value) {
            Some(lanes) => (0..lanes).map(|lane| self.extract(value, lane)).collect(),
            None => vec![value],
        }
    }

    /// Applies `scalar` to the corresponding lanes of values that have one shape.
    pub fn map_lanes(&self, values: &[Value], mut scalar: impl FnMut(&[Value]) -> Value) -> Value {
        let Some(lanes) = self.lanes(values[0]) else {
            return scalar(values);
        };
        let lane = |lane| {
            values
                .iter()
                .map(|it| self.extract(*it, lane))
                .collect::<Vec<_>>()
        };
        self.vector_of(
            &(0..lanes)
                .map(|index| scalar(&lane(index)))
                .collect::<Vec<_>>(),
        )
    }

    /// Picks lanes from `a` followed by `b`, which may differ in length.
    pub fn shuffle(&self, a: Value, b: Value, lanes: impl IntoIterator<Item = usize>) -> Value {
        let mask: Vec<i64> = lanes.into_iter().map(|lane| lane as i64).collect();
        if mask.iter().copied().eq(0..self.lane_count(a) as i64) {
            return a;
        }
        let ty = self.vector_ty(mask.len(), self.element(a));
        self.value(
            "vector.shuffle",
            &[a, b],
            &[("mask", self.ctx().i64s(&mask))],
            ty,
        )
    }

    pub fn slice(&self, vector: Value, start: usize, lanes: usize) -> Value {
        self.shuffle(vector, vector, start..start + lanes)
    }

    /// Transposes each square of neighbouring columns in the matrix with these rows, whose number is a
    /// power of two. No element leaves its square, which is what a CPU shuffles fastest.
    pub fn transpose_blocks(&self, rows: &[Value]) -> Vec<Value> {
        let (side, width) = (rows.len(), self.lane_count(rows[0]));
        // Each round interleaves the first half of the rows with the second.
        (0..side.ilog2()).fold(rows.to_vec(), |rows, _| {
            let zipped = |index: usize| {
                let source = |lane: usize| {
                    let own = lane / side * side + (index % 2 * side + lane % side) / 2;
                    lane % 2 * width + own
                };
                let (first, second) = (rows[index / 2], rows[(side + index) / 2]);
                self.shuffle(first, second, (0..width).map(source))
            };
            (0..side).map(zipped).collect()
        })
    }

    /// Joins one or more vectors.
    pub fn concat(&self, vectors: &[Value]) -> Value {
        if let [only] = vectors {
            return *only;
        }
        let (front, back) = vectors.split_at(vectors.len() / 2);
        let (front, back) = (self.concat(front), self.concat(back));
        self.shuffle(
            front,
            back,
            0..self.lane_count(front) + self.lane_count(back),
        )
    }
}
