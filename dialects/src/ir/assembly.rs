//! MLIR's parser and printer, for as long as they are at one op.

use super::{Attr, Block, Ctx, Loc, Region, Type, Value, bytes, shim::*, string_ref};
use mlir_sys::MlirStringRef;
use std::ffi::c_char;

/// The op could not be read. The reason has been reported.
pub struct Failed;
pub type Parsed<T = ()> = Result<T, Failed>;

fn checked(succeeded: bool) -> Parsed {
    succeeded.then_some(()).ok_or(Failed)
}

/// A place in the source.
#[derive(Clone, Copy)]
pub struct Position(*const c_char);

/// `%name` or `%name#1`. Two are equal if they are spelled alike.
#[derive(Clone, Copy)]
pub struct Name {
    position: Position,
    text: MlirStringRef,
    number: u32,
}

impl Name {
    pub fn position(self) -> Position {
        self.position
    }

    fn raw(self) -> LoomName {
        LoomName {
            position: self.position.0,
            text: self.text,
            number: self.number,
        }
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number && unsafe { bytes(self.text) == bytes(other.text) }
    }
}

#[derive(Clone, Copy)]
pub struct AsmParser(pub(crate) *mut LoomParser);

impl AsmParser {
    pub fn ctx(self) -> Ctx {
        Ctx(unsafe { loomParserContext(self.0) })
    }

    pub fn position(self) -> Position {
        Position(unsafe { loomParserPosition(self.0) })
    }

    /// The source from the next token on. MLIR's parser itself cannot look ahead.
    pub fn rest(self) -> impl Iterator<Item = u8> + Clone {
        let start = self.position().0.cast::<u8>();
        (0..).map_while(move |offset| Some(unsafe { *start.add(offset) }).filter(|it| *it != 0))
    }

    pub fn fail<T>(self, position: Position, message: impl AsRef<str>) -> Parsed<T> {
        unsafe { loomParserError(self.0, position.0, string_ref(message.as_ref())) };
        Err(Failed)
    }

    /// Takes this punctuation or keyword if it is next.
    pub fn eat(self, token: &str) -> bool {
        unsafe { loomParserEat(self.0, string_ref(token)) }
    }

    /// Takes a keyword, a string or a symbol if one is next, and gives its text as a string.
    pub fn text(self) -> Option<Attr> {
        unsafe { Attr::from_raw(loomParserText(self.0)) }
    }

    pub fn integer(self) -> Parsed<i64> {
        let mut value = 0;
        checked(unsafe { loomParserInteger(self.0, &mut value) }).map(|()| value)
    }

    pub fn float(self) -> Parsed<f64> {
        let mut value = 0.0;
        checked(unsafe { loomParserFloat(self.0, &mut value) }).map(|()| value)
    }

    /// Any number of `4x` and `?x`, after an `x` if `starts_with_x`.
    pub fn extents(self, starts_with_x: bool) -> Parsed<impl Iterator<Item = i64>> {
        let extents = unsafe { Attr::from_raw(loomParserExtents(self.0, starts_with_x)) };
        Ok(extents.and_then(Attr::i64s).ok_or(Failed)?.into_iter())
    }

    pub fn ty(self) -> Parsed<Type> {
        unsafe { Type::from_raw(loomParserType(self.0)) }.ok_or(Failed)
    }

    pub fn attribute(self) -> Parsed<Attr> {
        unsafe { Attr::from_raw(loomParserAttribute(self.0)) }.ok_or(Failed)
    }

    /// `loc(...)` if that is next, and else the location of `position`.
    pub fn location(self, position: Position) -> Parsed<Loc> {
        unsafe { Loc::from_raw(loomParserLocation(self.0, position.0)) }.ok_or(Failed)
    }

    fn name(self, is_definition: bool) -> Parsed<Name> {
        let mut name = LoomName {
            position: self.position().0,
            text: string_ref(""),
            number: 0,
        };
        checked(unsafe { loomParserName(self.0, is_definition, &mut name) })?;
        Ok(Name {
            position: Position(name.position),
            text: name.text,
            number: name.number,
        })
    }

    pub fn definition(self) -> Parsed<Name> {
        self.name(true)
    }

    pub fn usage(self) -> Parsed<Name> {
        self.name(false)
    }

    /// The value of this name, which must have this type.
    pub fn resolve(self, name: Name, ty: Type) -> Parsed<Value> {
        unsafe { Value::from_raw(loomParserResolve(self.0, name.raw(), ty.0, false)) }.ok_or(Failed)
    }

    /// The value of this name. If it is defined further down, it must have the type `guess`.
    pub fn look_up(self, name: Name, guess: Type) -> Parsed<Value> {
        unsafe { Value::from_raw(loomParserResolve(self.0, name.raw(), guess.0, true)) }
            .ok_or(Failed)
    }

    /// How many results the text names.
    pub fn result_count(self) -> usize {
        unsafe { loomParserResultCount(self.0) as usize }
    }

    pub fn result_position(self, name: Name) -> Option<usize> {
        usize::try_from(unsafe { loomParserResultPosition(self.0, name.raw()) }).ok()
    }

    /// Reads `^label`, and appends it to the op's successors.
    pub fn successor(self) -> Parsed {
        checked(unsafe { loomParserSuccessor(self.0) })
    }

    /// A region of the op, which gains it and all earlier ones. It has no parent yet.
    pub fn region(self, position: usize) -> Region {
        Region(unsafe { loomParserRegion(self.0, position as isize) })
    }

    /// Reads `{ ... }` into a region.
    pub fn body(self, region: Region, arguments: &[(Name, Type, Loc)]) -> Parsed {
        let arguments: Vec<_> = (arguments.iter())
            .map(|(name, ty, loc)| LoomArgument {
                name: name.raw(),
                type_: ty.0,
                location: loc.0,
            })
            .collect();
        let count = arguments.len() as isize;
        checked(unsafe { loomParserBody(self.0, region.0, arguments.as_ptr(), count) })
    }

    /// Gives the op these parts, and reads `attributes {...}` if that is next.
    pub fn finish(self, operands: &[Value], results: &[Type], dictionary: Attr) -> Parsed {
        checked(unsafe {
            loomParserFinish(
                self.0,
                operands.as_ptr().cast(),
                operands.len() as isize,
                results.as_ptr().cast(),
                results.len() as isize,
                dictionary.0,
            )
        })
    }

    /// Reads the whole op in the syntax of `shim/uniform.h`.
    pub fn uniform(self) -> Parsed {
        checked(unsafe { loomParserUniform(self.0) })
    }
}

/// What only MLIR's printer can write.
#[derive(Clone, Copy)]
pub enum Printed {
    /// A new line, indented by so many levels more than the last: 1, 0 or -1.
    Line(i32),
    Value(Value),
    Type(Type),
    /// ` loc(...)` of a block's argument, if locations are printed.
    Location(Value),
    Successor(Block),
    /// Without the arguments of its entry block.
    Region(Region),
    /// ` attributes {...}`, unless the dictionary is empty.
    Attributes(Attr),
}

#[derive(Clone, Copy)]
pub struct AsmPrinter(pub(crate) *mut LoomPrinter);

impl AsmPrinter {
    pub fn text(self, text: &str) {
        unsafe { loomPrinterText(self.0, string_ref(text)) }
    }

    pub fn print(self, item: Printed) {
        unsafe {
            match item {
                Printed::Line(change) => loomPrinterLine(self.0, change),
                Printed::Value(value) => loomPrinterValue(self.0, value.0),
                Printed::Type(ty) => loomPrinterType(self.0, ty.0),
                Printed::Location(argument) => loomPrinterLocation(self.0, argument.0),
                Printed::Successor(block) => loomPrinterSuccessor(self.0, block.0),
                Printed::Region(region) => loomPrinterRegion(self.0, region.0),
                Printed::Attributes(dictionary) => loomPrinterAttributes(self.0, dictionary.0),
            }
        }
    }
}
