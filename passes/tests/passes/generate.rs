//! Writes random integer programs.

use crate::random::Random;

const TYPES: [&str; 5] = ["index", "index", "i8", "i32", "i64"];
const COMPARISONS: [&str; 10] = [
    "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge",
];
const TOTAL: [&str; 16] = [
    "addi", "addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui",
    "rotli", "rotri", "negi", "absi", "ctpopi",
];
const DIVISIONS: [&str; 7] = [
    "divsi",
    "divui",
    "remsi",
    "remui",
    "ceildivsi",
    "ceildivui",
    "floordivsi",
];
const ON_INDICES: [&str; 10] = [
    "add", "add", "add", "sub", "mul", "min", "max", "andi", "ori", "xori",
];

fn bits(ty: &str) -> u32 {
    ty.strip_prefix('i')
        .and_then(|it| it.parse().ok())
        .unwrap_or(64)
}

pub struct Generator {
    random: Random,
    text: String,
    scope: Vec<(String, &'static str)>,
    names: usize,
    /// Whether the code is that of a function, which may leave early and stores nothing.
    is_function: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            random: Random(seed),
            text: String::new(),
            scope: Vec::new(),
            names: 0,
            is_function: false,
        }
    }

    /// `@k`, of 64 workitems, which takes an `index` up to 50, an `i32`, an `i8` and its output.
    pub fn kernel(mut self) -> String {
        self.text += "kernel.def @k() {
            %one = index.constant 1 : index
            %size = index.constant 64 : index
            kernel.launch.config workgroups(%one, %one, %one) workgroup_size(%size, %one, %one) : index
          } launch(%n: index, %a: i32, %b: i8, %data: buffer) where [range(%n, 0, 50)] {
            %start = index.constant 0 : offset
            %out = buffer.view %data[%start] : buffer -> view<100000xi64>
            %t = kernel.workitem.id<x> : index\n";
        self.scope = [
            ("%n", "index"),
            ("%a", "i32"),
            ("%b", "i8"),
            ("%t", "index"),
        ]
        .map(|it| (it.0.into(), it.1))
        .into();
        self.statements(14, 3);
        self.text + "kernel.return\n}\n"
    }

    /// `@main(index, i32) -> (i64)`, which calls a function of blocks that jump at random. Each jump
    /// backward goes to a dominator, so every loop has one entry.
    pub fn jumps(mut self) -> String {
        self.is_function = true;
        self.text += "func.def public @main(%n: index, %a: i32) -> (i64) {
            %r = func.call @f(%n, %a) : (index, i32) -> (i64)
            func.return %r : i64
          }
          func.def @f(%n: index, %a: i32) -> (i64) {
            %zero = scalar.constant 0 : i64
            cfg.br ^b0(%zero: i64)\n";
        let count = 2 + self.random.below(6);
        let mut scopes: Vec<Vec<(String, &str)>> = Vec::new();
        // The dominators of each block, which the forward jumps decide.
        let mut dominators: Vec<Option<Vec<usize>>> = vec![None; count];
        dominators[0] = Some(Vec::new());
        for block in 0..count {
            let Some(mut above) = dominators[block].clone() else {
                scopes.push(Vec::new());
                continue;
            };
            self.scope = above
                .last()
                .map_or(vec![("%n".into(), "index"), ("%a".into(), "i32")], |it| {
                    scopes[*it].clone()
                });
            above.push(block);
            self.text += &format!("^b{block}(%p{block}: i64):\n");
            self.scope.push((format!("%p{block}"), "i64"));
            self.statements(2, 2);
            let (other, step) = (self.value("i64"), self.constant(block as i64 + 1, "i64"));
            let mixed = self.define(format!("scalar.xori %p{block}, {other} : i64"), "i64");
            let passed = self.define(format!("scalar.addi {mixed}, {step} : i64"), "i64");
            let selector = self.define(format!("index.cast {passed} : i64 to index"), "index");
            let three = self.constant(3, "index");
            let key = self.define(format!("index.andi {selector}, {three} : index"), "index");
            let condition = self.define(format!("index.cmp ult, {key}, {three} : index"), "i1");
            scopes.push(self.scope.clone());
            self.text += &match self.random.below(3) {
                0 => format!(
                    "cfg.switch {key} cases [0, 2] -> [^e{block}_0, ^e{block}_1] default ^e{block}_2\n"
                ),
                _ => format!("cfg.cond_br {condition}, ^e{block}_0, ^e{block}_1\n"),
            };
            for edge in 0..if self.text.ends_with("_2\n") { 3 } else { 2 } {
                self.text += &format!("^e{block}_{edge}:\n");
                let target = match self.random.below(6) {
                    0 | 1 if edge > 0 => self.random.pick(&above),
                    _ => block + 1 + self.random.below(3),
                };
                self.text += &match target < count {
                    true => format!("cfg.br ^b{target}({passed}: i64)\n"),
                    false => format!("func.return {passed} : i64\n"),
                };
                if let Some(theirs) = dominators.get_mut(target).filter(|_| target > block) {
                    theirs
                        .get_or_insert(above.clone())
                        .retain(|it| above.contains(it));
                }
            }
        }
        self.text + "}\n"
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn define(&mut self, op: String, ty: &'static str) -> String {
        let name = self.name();
        self.text += &format!("{name} = {op}\n");
        self.scope.push((name.clone(), ty));
        name
    }

    fn constant(&mut self, value: i64, ty: &'static str) -> String {
        let dialect = if ty == "index" { ty } else { "scalar" };
        let name = self.define(format!("{dialect}.constant {value} : {ty}"), ty);
        self.scope.pop();
        name
    }

    /// A recent value of the type, or a constant.
    fn value(&mut self, ty: &'static str) -> String {
        let recent: Vec<String> = self
            .scope
            .iter()
            .rev()
            .filter(|it| it.1 == ty)
            .take(5)
            .map(|it| it.0.clone())
            .collect();
        if recent.is_empty() || self.random.below(4) == 0 {
            let value = self
                .random
                .integer(if ty == "index" { 16 } else { bits(ty) });
            return self.constant(value, ty);
        }
        self.random.pick(&recent)
    }

    fn small(&mut self, least: usize, limit: usize, ty: &'static str) -> String {
        let value = least + self.random.below(limit - least);
        self.constant(value as i64, ty)
    }

    fn condition(&mut self) -> String {
        if self.random.below(4) == 0 {
            let (op, a, b) = (
                self.random.pick(&["andi", "ori", "xori"]),
                self.condition(),
                self.condition(),
            );
            return self.define(format!("scalar.{op} {a}, {b} : i1"), "i1");
        }
        let ty = self.random.pick(&TYPES);
        let (predicate, a, b) = (
            self.random.pick(&COMPARISONS),
            self.value(ty),
            self.value(ty),
        );
        let op = if ty == "index" {
            "index.cmp"
        } else {
            "scalar.cmpi"
        };
        self.define(format!("{op} {predicate}, {a}, {b} : {ty}"), "i1")
    }

    fn convert(&mut self, value: String, from: &'static str, to: &'static str) -> String {
        let op = match () {
            () if from == to => return value,
            () if from == "index" || to == "index" => "index.cast",
            () if bits(from) > bits(to) => "scalar.trunci",
            () => self.random.pick(&["scalar.extsi", "scalar.extui"]),
        };
        self.define(format!("{op} {value} : {from} to {to}"), to)
    }

    fn statements(&mut self, count: usize, depth: usize) {
        for _ in 0..count {
            let ty = self.random.pick(&TYPES);
            let value = match self.random.below(if depth > 0 { 14 } else { 10 }) {
                10 | 11 => self.branch(ty, depth - 1),
                12 => self.counted_loop(ty, depth - 1),
                13 if self.is_function => {
                    let (condition, result) = (self.condition(), self.value("i64"));
                    self.text +=
                        &format!("func.exit {condition} : i1 {{\nfunc.return {result} : i64\n}}\n");
                    continue;
                }
                13 => self.while_loop(depth - 1),
                choice => self.simple(choice, ty),
            };
            let ty = self
                .scope
                .iter()
                .find(|it| it.0 == value)
                .map_or(ty, |it| it.1);
            if !self.is_function && self.random.below(2) == 0 {
                let wide = self.convert(value, ty, "i64");
                self.text += &format!(
                    "view.store {wide}, %out[{}] : i64, view<100000xi64>\n",
                    self.names
                );
            }
        }
    }

    fn simple(&mut self, choice: usize, ty: &'static str) -> String {
        let (a, b) = (self.value(ty), self.value(ty));
        let dialect = if ty == "index" { ty } else { "scalar" };
        let op = match choice {
            0 => {
                let to = self.random.pick(&TYPES);
                return self.convert(a, ty, to);
            }
            1 => format!("scf.select {}, {a}, {b}", self.condition()),
            2 => {
                let op = self.random.pick(&["shli", "shrui", "shrsi"]);
                format!("{dialect}.{op} {a}, {}", self.small(0, 8, ty))
            }
            3 if ty == "index" => {
                let zero = self.constant(0, ty);
                let natural = self.define(format!("index.max {a}, {zero} : index"), ty);
                let divisor = self.random.pick(&[1, 2, 3, 8, 32, 64]);
                format!(
                    "index.{} {natural}, {}",
                    self.random.pick(&["div", "rem"]),
                    self.constant(divisor, ty)
                )
            }
            3 => {
                let divisor = if self.random.below(3) == 0 {
                    b
                } else {
                    self.small(1, 20, ty)
                };
                format!("scalar.{} {a}, {divisor}", self.random.pick(&DIVISIONS))
            }
            4 if self.random.below(4) == 0 => {
                let choices = [
                    format!("range({a}, 0, 100)"),
                    format!("lt({a}, {b})"),
                    format!("mul({a}, 2)"),
                    format!("ne({a}, 0)"),
                ];
                format!("{dialect}.assume {a} [{}]", self.random.pick(&choices))
            }
            5 => format!(
                "{} {a}, {b}, {}",
                if ty == "index" {
                    "index.madd"
                } else {
                    "scalar.fmai"
                },
                self.value(ty)
            ),
            _ if ty == "index" => format!("index.{} {a}, {b}", self.random.pick(&ON_INDICES)),
            _ => match self.random.pick(&TOTAL) {
                unary @ ("negi" | "absi" | "ctpopi") => format!("scalar.{unary} {a}"),
                binary => format!("scalar.{binary} {a}, {b}"),
            },
        };
        self.define(format!("{op} : {ty}"), ty)
    }

    /// The statements of a region in which `given` are defined, and then `end`.
    fn region(
        &mut self,
        given: &[(String, &'static str)],
        depth: usize,
        end: impl FnOnce(&mut Self) -> String,
    ) {
        let outer = self.scope.len();
        self.scope.extend_from_slice(given);
        let count = 1 + self.random.below(4);
        self.statements(count, depth);
        let end = end(self);
        self.text += &format!("{end}\n}}");
        self.scope.truncate(outer);
    }

    fn close(&mut self, name: String, ty: &'static str) -> String {
        self.text += "\n";
        self.scope.push((name.clone(), ty));
        name
    }

    fn branch(&mut self, ty: &'static str, depth: usize) -> String {
        let (condition, name) = (self.condition(), self.name());
        for start in [
            format!("{name} = scf.if {condition} -> ({ty}) {{\n"),
            " else {\n".into(),
        ] {
            self.text += &start;
            self.region(&[], depth, |this| {
                format!("scf.yield {} : {ty}", this.value(ty))
            });
        }
        self.close(name, ty)
    }

    fn counted_loop(&mut self, ty: &'static str, depth: usize) -> String {
        let bound = |this: &mut Self, mask| {
            let (value, mask) = (this.value("index"), this.constant(mask, "index"));
            this.define(format!("index.andi {value}, {mask} : index"), "index")
        };
        let (lower, upper, step, init) = (
            bound(self, 6),
            bound(self, 15),
            self.small(1, 5, "index"),
            self.value(ty),
        );
        let policy = match self.random.below(3) {
            0 if !self.is_function => {
                let schedule = self.random.pick(&["linear", "interleaved", "recurrence"]);
                format!("unroll({}) schedule({schedule})", self.small(0, 4, "index"))
            }
            _ => String::new(),
        };
        let [name, position, carried] = [(); 3].map(|()| self.name());
        self.text += &format!(
            "{name} = scf.for {position} = [{lower} to {upper} step {step}]({carried} = {init} : {ty}) -> ({ty}) {policy} {{\n"
        );
        self.region(
            &[(position, "index"), (carried.clone(), ty)],
            depth,
            |this| {
                let mut next = this.value(ty);
                if this.random.below(2) == 0 {
                    let add = if ty == "index" {
                        "index.add"
                    } else {
                        "scalar.addi"
                    };
                    next = this.define(format!("{add} {carried}, {next} : {ty}"), ty);
                }
                format!("scf.yield {next} : {ty}")
            },
        );
        self.close(name, ty)
    }

    fn while_loop(&mut self, depth: usize) -> String {
        let (start, limit, step) = (self.value("i8"), self.value("i8"), self.small(9, 60, "i8"));
        let [name, tested, more, current] = [(); 4].map(|()| self.name());
        let predicate = self.random.pick(&["slt", "ult"]);
        self.text += &format!(
            "{name} = scf.while({tested} = {start} : i8) -> (i8) {{
               {more} = scalar.cmpi {predicate}, {tested}, {limit} : i8
               scf.condition {more}, {tested} : i1, i8
             }} do({current}: i8) {{\n"
        );
        self.region(&[(current.clone(), "i8")], depth, |this| {
            format!(
                "scf.yield {} : i8",
                this.define(format!("scalar.addi {current}, {step} : i8"), "i8")
            )
        });
        self.close(name, "i8")
    }
}
