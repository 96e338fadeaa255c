//! Branches and loops, as `scf` ops. A body is a closure that returns the values to yield.

use super::Emitter;
use loom_dialects::{Block, Op, Type, Value};

fn types_of(values: &[Value]) -> Vec<Type> {
    values.iter().map(|value| value.mlir_type()).collect()
}

impl Emitter<'_> {
    /// Gives a region of `op` its block.
    pub fn open_region(&self, op: Op, region: usize, arguments: &[Type]) -> Block {
        let block = op.region(region).add_empty_block();
        for ty in arguments {
            block.add_argument(*ty, self.loc());
        }
        block
    }

    pub fn yield_values(&self, values: &[Value]) {
        self.op("scf.yield", values, &[], &[]);
    }

    /// An `scf.if` with an empty block in each region, which the caller fills and ends.
    pub fn open_if(&self, condition: Value, results: &[Type]) -> (Op, [Block; 2]) {
        let op = self.at.foreign("scf.if", &[condition], &[], results, 2);
        (op, [0, 1].map(|region| self.open_region(op, region, &[])))
    }

    /// Runs `then` only if `condition` holds.
    pub fn when(&self, condition: Value, then: impl FnOnce(&Self)) {
        let op = self.at.foreign("scf.if", &[condition], &[], &[], 2);
        let inside = self.at_end(self.open_region(op, 0, &[]));
        then(&inside);
        inside.yield_values(&[]);
    }

    pub fn branch(
        &self,
        condition: Value,
        results: &[Type],
        then: impl FnOnce(&Self) -> Vec<Value>,
        otherwise: impl FnOnce(&Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let (op, blocks) = self.open_if(condition, results);
        let [yes, no] = blocks.map(|block| self.at_end(block));
        yes.yield_values(&then(&yes));
        no.yield_values(&otherwise(&no));
        op.results().collect()
    }

    /// The value of `then`, which runs only if `condition` holds, or else `otherwise`.
    pub fn guarded(
        &self,
        condition: Value,
        otherwise: Value,
        then: impl FnOnce(&Self) -> Value,
    ) -> Value {
        self.branch(
            condition,
            &[otherwise.mlir_type()],
            |e| vec![then(e)],
            |_| vec![otherwise],
        )[0]
    }

    /// An `scf.for` over signed integers `[lower, upper, step]`, with an empty body.
    pub fn open_for(&self, bounds: [Value; 3], inits: &[Value]) -> (Op, Block) {
        let operands = [&bounds, inits].concat();
        let op = self
            .at
            .foreign("scf.for", &operands, &[], &types_of(inits), 1);
        (op, self.open_region(op, 0, &types_of(&operands[2..])))
    }

    /// A counted loop. `body` takes the counter and the carried values.
    pub fn count(
        &self,
        bounds: [Value; 3],
        inits: &[Value],
        body: impl FnOnce(&Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let (op, block) = self.open_for(bounds, inits);
        let (inside, arguments) = (self.at_end(block), block.arguments().collect::<Vec<_>>());
        inside.yield_values(&body(&inside, arguments[0], &arguments[1..]));
        op.results().collect()
    }

    /// An `scf.while` with an empty test and an empty body, which takes what the test forwards.
    pub fn open_while(&self, inits: &[Value], forwarded: &[Type]) -> (Op, [Block; 2]) {
        let op = self.at.foreign("scf.while", inits, &[], forwarded, 2);
        let test = self.open_region(op, 0, &types_of(inits));
        (op, [test, self.open_region(op, 1, forwarded)])
    }

    /// Ends the test of an `scf.while`.
    pub fn continue_if(&self, condition: Value, forwarded: &[Value]) {
        self.op(
            "scf.condition",
            &[&[condition], forwarded].concat(),
            &[],
            &[],
        );
    }

    /// Runs `body` at least once. It returns whether to go on, and the next carried values.
    pub fn repeat(
        &self,
        inits: &[Value],
        body: impl FnOnce(&Self, &[Value]) -> (Value, Vec<Value>),
    ) -> Vec<Value> {
        let (op, [test, again]) = self.open_while(inits, &types_of(inits));
        let inside = self.at_end(test);
        let (go_on, next) = body(&inside, &test.arguments().collect::<Vec<_>>());
        inside.continue_if(go_on, &next);
        self.at_end(again)
            .yield_values(&again.arguments().collect::<Vec<_>>());
        op.results().collect()
    }
}
