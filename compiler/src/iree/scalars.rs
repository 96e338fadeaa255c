//! A launch region and its promises as `arith` ops, which IREE's virtual machine runs.

use loom_dialects::{
    Block, Diagnostic, Field, Kind, Lanewise, Op, Predicate, Relation, Scalar, Term, Trait, Value,
    evaluate::Operation,
};
use rustc_hash::FxHashMap;

/// A value of the text. An `index` or an `offset` is held as an `i64`.
#[derive(Clone)]
pub struct Number {
    pub name: String,
    pub bits: u32,
}

/// The body of a function, as it is written.
pub struct Body {
    pub text: String,
    pub numbers: FxHashMap<Value, Number>,
    kernel: Op,
    subgroup_size: u32,
    defined: usize,
}

impl Body {
    pub fn new(kernel: Op, subgroup_size: u32) -> Self {
        Self {
            text: String::new(),
            numbers: FxHashMap::default(),
            kernel,
            subgroup_size,
            defined: 0,
        }
    }

    pub fn line(&mut self, line: &str) {
        self.text += &format!("  {line}\n");
    }

    fn fresh(&mut self) -> String {
        self.defined += 1;
        format!("%{}", self.defined)
    }

    /// Returns the name of the op's result.
    pub fn define(&mut self, op: &str) -> String {
        let name = self.fresh();
        self.line(&format!("{name} = {op}"));
        name
    }

    pub fn number(&mut self, op: &str, bits: u32) -> Number {
        let name = self.define(op);
        Number { name, bits }
    }

    pub fn constant(&mut self, value: i64, bits: u32) -> Number {
        self.number(&format!("arith.constant {value} : i{bits}"), bits)
    }

    pub fn binary(&mut self, op: &str, a: &Number, b: &Number) -> Number {
        self.number(
            &format!("arith.{op} {}, {} : i{}", a.name, b.name, a.bits),
            a.bits,
        )
    }

    pub fn compare(&mut self, test: &str, a: &Number, b: &Number) -> Number {
        self.number(
            &format!("arith.cmpi {test}, {}, {} : i{}", a.name, b.name, a.bits),
            1,
        )
    }

    pub fn resize(&mut self, number: &Number, bits: u32, signed: bool) -> Number {
        let op = match signed {
            _ if number.bits == bits => return number.clone(),
            _ if number.bits > bits => "trunci",
            true => "extsi",
            false => "extui",
        };
        self.number(
            &format!("arith.{op} {} : i{} to i{bits}", number.name, number.bits),
            bits,
        )
    }

    /// Fails the call unless `condition` holds.
    pub fn require(&mut self, condition: &Number, failure: &str) {
        let message = format!("'@{}': {failure}", self.kernel.word(Field::SymName));
        let message = self.kernel.ctx().string(&message);
        self.line(&format!("cf.assert {}, {message}", condition.name));
    }

    /// Checks a predicate on integers that are known here. Any other stays a mere promise.
    pub fn check(&mut self, predicate: &Predicate) {
        use Relation::*;
        let is_unsigned = matches!(predicate.relation, Ult | Ule | Ugt | Uge);
        let mut terms = Vec::new();
        for term in &predicate.arguments {
            terms.push(match *term {
                Term::Literal(literal) => self.constant(literal, 64),
                Term::Value(value) => {
                    let is_integer = value.ty().scalar().is_some_and(|it| !it.is_float());
                    let Some(number) = self.numbers.get(&value).filter(|_| is_integer).cloned()
                    else {
                        return;
                    };
                    self.resize(&number, 64, !is_unsigned && number.bits > 1)
                }
            });
        }
        let mut test = |test| self.compare(test, &terms[0], &terms[1]);
        let holds = match predicate.relation {
            Eq => test("eq"),
            Ne => test("ne"),
            Lt => test("slt"),
            Le => test("sle"),
            Gt => test("sgt"),
            Ge => test("sge"),
            Ult => test("ult"),
            Ule => test("ule"),
            Ugt => test("ugt"),
            Uge => test("uge"),
            Range => {
                let (above, below) = (test("sge"), self.compare("sle", &terms[0], &terms[2]));
                self.binary("andi", &above, &below)
            }
            MultipleOf => {
                let (rest, zero) = (
                    self.binary("remsi", &terms[0], &terms[1]),
                    self.constant(0, 64),
                );
                self.compare("eq", &rest, &zero)
            }
            PowerOfTwo => {
                let (zero, one) = (self.constant(0, 64), self.constant(1, 64));
                let less = self.binary("subi", &terms[0], &one);
                let rest = self.binary("andi", &terms[0], &less);
                let has_one_bit = self.compare("eq", &rest, &zero);
                let is_positive = self.compare("sgt", &terms[0], &zero);
                self.binary("andi", &has_one_bit, &is_positive)
            }
            NotNan | NotInf | Finite => return,
        };
        self.require(&holds, &format!("{predicate} does not hold"));
    }

    /// Writes the ops of a block, and returns what its terminator is given.
    pub fn block(&mut self, block: Block) -> Result<Vec<Number>, Diagnostic> {
        for op in block.ops() {
            if op.has(Trait::Pure)
                && !op.has(Trait::Terminator)
                && !op.results().any(Value::is_used)
            {
                continue;
            }
            // The virtual machine has no narrower integers, and few operations on floats.
            let is_known = |it: Value| width(it).is_some_and(|bits| [1, 32, 64].contains(&bits));
            if !op.declared_operands().chain(op.results()).all(is_known) {
                return Err(unknown(op));
            }
            let operands =
                Vec::from_iter(op.declared_operands().map(|it| self.numbers[&it].clone()));
            if op.has(Trait::Terminator) {
                return Ok(operands);
            }
            let results = self.op(op, operands)?;
            self.numbers.extend(op.results().zip(results));
        }
        Ok(Vec::new())
    }

    fn op(&mut self, op: Op, operands: Vec<Number>) -> Result<Vec<Number>, Diagnostic> {
        let bits = op.results().next().and_then(width).unwrap_or_default();
        if let Some(literal) = op.results().next().and_then(|it| it.constant()?.int()) {
            return Ok(vec![self.constant(literal, bits)]);
        }
        Ok(match op.kind() {
            Some(Kind::IndexAssume | Kind::ScalarAssume) => {
                self.numbers.extend(op.results().zip(operands.clone()));
                op.predicates().iter().for_each(|it| self.check(it));
                operands
            }
            Some(Kind::TargetSubgroupSize) => vec![self.constant(self.subgroup_size.into(), bits)],
            Some(Kind::ScfSelect) => {
                let select = format!("arith.select {} : i{bits}", names(&operands));
                vec![self.number(&select, bits)]
            }
            Some(Kind::ScfIf) => self.branch(op, &operands[0])?,
            _ => (Operation::of(op).and_then(|it| self.arithmetic(it, &operands)))
                .ok_or_else(|| unknown(op))?,
        })
    }

    fn arithmetic(&mut self, operation: Operation, operands: &[Number]) -> Option<Vec<Number>> {
        use Lanewise::*;
        let (lanewise, a, b) = (operation.lanewise?, &operands[0], operands.get(1));
        let bits = operation.result.bits();
        if let Divsi | Remsi | Ceildivsi | Floordivsi | Divui | Remui | Ceildivui | Divremui =
            lanewise
        {
            self.require_quotient(
                a,
                b?,
                matches!(lanewise, Divsi | Remsi | Ceildivsi | Floordivsi),
            );
        }
        Some(vec![match lanewise {
            Addi | Subi | Muli | Andi | Ori | Xori | Shli | Shrsi | Shrui | Minsi | Maxsi
            | Minui | Maxui | Divsi | Remsi | Divui | Remui | Ceildivsi | Ceildivui
            | Floordivsi => self.binary(&lanewise.name().to_lowercase(), a, b?),
            Fmai => {
                let product = self.binary("muli", a, b?);
                self.binary("addi", &product, operands.get(2)?)
            }
            Divremui => {
                return Some(vec![
                    self.binary("divui", a, b?),
                    self.binary("remui", a, b?),
                ]);
            }
            Cmpi => self.compare(operation.comparison()?.name(), a, b?),
            Extsi | Trunci => self.resize(a, bits, true),
            Extui => self.resize(a, bits, false),
            IndexCast => self.resize(a, bits, a.bits > 1 && operation.result != Scalar::Offset),
            _ => return None,
        }])
    }

    /// The virtual machine divides with the host's instruction, whose fault would end the process.
    fn require_quotient(&mut self, a: &Number, b: &Number, is_signed: bool) {
        let mut differs = |number: &Number, value: i64| {
            let value = self.constant(value, number.bits);
            self.compare("ne", number, &value)
        };
        let is_set = differs(b, 0);
        let tests = is_signed.then(|| [differs(a, -1 << (a.bits - 1)), differs(b, -1)]);
        self.require(&is_set, "its launch region divides by zero");
        if let Some([dividend, divisor]) = tests {
            let fits = self.binary("ori", &dividend, &divisor);
            self.require(&fits, "a division of its launch region overflows");
        }
    }

    fn branch(&mut self, op: Op, condition: &Number) -> Result<Vec<Number>, Diagnostic> {
        let widths = op.results().filter_map(width);
        let results = Vec::from_iter(widths.map(|bits| Number {
            name: self.fresh(),
            bits,
        }));
        let types = Vec::from_iter(results.iter().map(|it| format!("i{}", it.bits))).join(", ");
        self.line(&match results.is_empty() {
            true => format!("scf.if {} {{", condition.name),
            false => format!(
                "{} = scf.if {} -> ({types}) {{",
                names(&results),
                condition.name
            ),
        });
        for (arm, end) in op.regions().zip(["} else {", "}"]) {
            let yielded = arm.entry().map_or(Ok(Vec::new()), |it| self.block(it))?;
            if !yielded.is_empty() {
                self.line(&format!("scf.yield {} : {types}", names(&yielded)));
            }
            self.line(end);
        }
        Ok(results)
    }
}

fn names(numbers: &[Number]) -> String {
    Vec::from_iter(numbers.iter().map(|it| it.name.as_str())).join(", ")
}

/// That of an integer.
fn width(value: Value) -> Option<u32> {
    (value.ty().scalar().filter(|it| !it.is_float())).map(Scalar::bits)
}

fn unknown(op: Op) -> Diagnostic {
    let error = op.error(format!(
        "IREE cannot compute this `{}` of a launch region",
        op.name()
    ));
    error.with_note(
        None,
        "it has `scf.if`, and plain arithmetic on integers of 32 and 64 bits",
    )
}
