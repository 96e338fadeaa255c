//! The syntax tree that Sema resolved, as `shim/clang.cpp` writes it: with implicit casts, folded
//! constants and the instances of templates. Entries refer to each other by their numbers.

use loom_dialects::{Diagnostic, Span};
use serde::Deserialize;
use std::{collections::BTreeMap, ops::Index};

macro_rules! tables {
    ($($id:ident: $entry:ident in $table:ident;)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
        pub struct $id(usize);

        impl Index<$id> for Ast {
            type Output = $entry;

            fn index(&self, id: $id) -> &$entry {
                &self.$table[id.0]
            }
        }
    )*};
}

tables! {
    TypeId: Type in types;
    DeclId: Decl in decls;
    NodeId: Node in nodes;
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Ast {
    pub files: Vec<String>,
    pub diagnostics: Vec<Raised>,
    types: Vec<Type>,
    decls: Vec<Decl>,
    pub nodes: Vec<Node>,
    /// The functions and variables that the unit declares outside the built-in headers.
    pub top_level: Vec<DeclId>,
    /// The name and the position of each template of a kernel.
    pub kernel_templates: Vec<(String, Position)>,
    /// The errors for which a body was not read, by the `op` of the `UnreadStmt` in its place.
    #[serde(skip)]
    pub unread: BTreeMap<String, Vec<Diagnostic>>,
    /// The declarations that were left out, with the errors that they had.
    #[serde(skip)]
    pub left_out: BTreeMap<Declarations, Vec<Diagnostic>>,
}

/// Declarations at namespace scope that can be left out only together, since they share names.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Declarations {
    pub keys: Vec<String>,
    pub names: Vec<String>,
    pub has_kernel: bool,
}

/// The file, line, column and length of a token.
pub type Position = Option<(usize, u32, u32, u32)>;

/// An error of Clang's, or a note on the one before.
#[derive(Deserialize)]
pub struct Raised {
    pub is_note: bool,
    pub message: String,
    pub at: Position,
    /// The key of the function without whose body the error would not be there.
    pub culprit: Option<String>,
    /// What it would go with, if it has no culprit.
    pub declarations: Option<Declarations>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum TypeKind {
    Void,
    Signed,
    Unsigned,
    Float,
    BFloat,
    Vector,
    Pointer,
    Reference,
    FunctionPointer,
    Array,
    Record,
    #[default]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Type {
    pub name: String,
    pub kind: TypeKind,
    /// Both are 0 for a type that has no size.
    pub size: i64,
    pub align: i64,
    /// What is pointed or referred to, or the element.
    pub inner: TypeId,
    /// The bits of a number, or the elements of an array or a vector.
    pub count: i64,
    /// Of a record or an enumeration.
    pub decl: Option<DeclId>,
    /// Whether a conversion to it tests for zero.
    pub is_boolean: bool,
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub enum Constant {
    Int(i64),
    /// The bits of a binary64.
    Float(i64),
    /// A string, or the name of an enumerator.
    Text(String),
    /// The last element of an array fills the rest of it. A null pointer is an empty list.
    List(Vec<Constant>),
    /// A pointer to one.
    Function(DeclId),
    /// Only as a template argument.
    Type(TypeId),
}

impl Constant {
    /// The functions that it, or any part of it, points to.
    pub fn functions(&self) -> Vec<DeclId> {
        match self {
            Self::Function(function) => vec![*function],
            Self::List(parts) => parts.iter().flat_map(Self::functions).collect(),
            _ => Vec::new(),
        }
    }
}

/// One of Loom's, by its name without `loom::`, or one of the few of Clang's that matter here.
#[derive(Deserialize)]
pub struct Attribute {
    pub name: String,
    pub arguments: Vec<NodeId>,
    pub at: Position,
}

/// A base or a field.
#[derive(Deserialize)]
pub struct Member {
    #[serde(default)]
    pub name: String,
    pub ty: TypeId,
    pub offset: i64,
}

/// A function, a variable, a record or an enumeration, over all its declarations.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Decl {
    pub name: String,
    pub at: Position,
    pub attributes: Vec<Attribute>,
    pub template_arguments: Vec<Constant>,
    /// Whether a built-in header declares it.
    pub is_builtin: bool,
    /// The type of a variable, or the result of a function.
    pub ty: TypeId,
    /// Of a function, or the initializer of a static variable.
    pub body: Option<NodeId>,

    /// Only a function has one.
    pub qualified: Option<String>,
    pub parameters: Vec<DeclId>,
    pub has_c_linkage: bool,
    pub has_this: bool,
    pub is_variadic: bool,
    pub is_noreturn: bool,
    /// Whether another unit could call this definition, having none of its own.
    pub is_visible: bool,
    /// For the body of a lambda, what each member of the closure captures. `None` is `this`.
    pub captures: Option<Vec<Option<DeclId>>>,
    /// For a constructor, the path to each member and what initializes it.
    pub initializers: Vec<(Vec<usize>, NodeId)>,

    pub is_static: bool,
    pub is_defined: bool,
    pub align: i64,
    pub value: Option<Constant>,

    pub members: Vec<Member>,
    pub is_union: bool,
    pub is_virtual: bool,
    pub has_destructor: bool,
    pub has_bit_fields: bool,
}

impl Decl {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|it| it.name == name)
    }

    pub fn has(&self, attribute: &str) -> bool {
        self.attribute(attribute).is_some()
    }
}

/// A statement or an expression.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    /// The name of Clang's class, or `Constant`, `Cast`, `Call`, `Construct` or `Variable`.
    pub kind: String,
    pub at: Position,
    pub children: Vec<Option<NodeId>>,
    pub ty: TypeId,
    /// Whether it is an lvalue or an xvalue.
    pub is_place: bool,
    /// An operator, with an `x` before a postfix one, or the kind of a cast.
    pub op: String,
    /// What is referred to, called or declared.
    pub decl: Option<DeclId>,
    /// What gives the function of a call that has no `decl`.
    pub callee: Option<NodeId>,
    /// One for each operand of inline assembly, whose text is `op`.
    pub constraints: Vec<String>,
    pub value: Option<Constant>,
    /// The numbers of members or of lanes, or the code units of a string.
    pub path: Vec<usize>,
    /// What initializes the elements that a list leaves out.
    pub filler: Option<NodeId>,
    /// The type in which a compound assignment does its arithmetic.
    pub computed_in: Option<TypeId>,
    pub contracts: bool,
    pub reassociates: bool,
    pub attributes: Vec<Attribute>,
}

impl Node {
    /// A child that this kind of node always has.
    pub fn child(&self, index: usize) -> NodeId {
        self.children[index].expect("the node has this child")
    }

    pub fn present_children(&self) -> impl Iterator<Item = NodeId> {
        self.children.iter().flatten().copied()
    }

    pub fn is_cast(&self, kind: &str) -> bool {
        self.kind == "Cast" && self.op == kind
    }
}

impl Ast {
    pub fn span(&self, at: Position) -> Option<Span> {
        at.map(|(file, line, column, length)| Span {
            file: self.files[file].clone(),
            line,
            column,
            end_line: line,
            end_column: column + length.max(1),
        })
    }

    /// The node under any casts.
    pub fn uncast(&self, mut id: NodeId) -> &Node {
        while self[id].kind == "Cast" {
            id = self[id].child(0);
        }
        &self[id]
    }

    pub fn integer(&self, id: NodeId) -> Option<i64> {
        match self[id].value {
            Some(Constant::Int(value)) => Some(value),
            _ => None,
        }
    }

    /// The text of a string literal.
    pub fn text(&self, id: NodeId) -> Option<String> {
        let node = self.uncast(id);
        match &node.value {
            Some(Constant::Text(text)) => Some(text.clone()),
            _ if node.kind == "StringLiteral" => {
                String::from_utf8(node.path.iter().map(|unit| *unit as u8).collect()).ok()
            }
            _ => None,
        }
    }

    /// The variable or the function that an expression only names, reads or takes the address of.
    pub fn named(&self, id: NodeId) -> Option<DeclId> {
        match self.uncast(id) {
            node if node.kind == "DeclRefExpr" => node.decl,
            node if node.kind == "UnaryOperator" && node.op == "&" => self.named(node.child(0)),
            _ => None,
        }
    }
}
