//! Spellings that upstream has dropped, and what took their places.

const OPS: [(&str, &str); 3] = [
    (
        "func.template",
        "declare the family with `template.decl @family`, write `template.def<@family>`, and end it in `template.return`",
    ),
    ("func.apply", "write `template.apply<@family>`"),
    ("func.ukernel", "write `template.ukernel<@family>`"),
];

const ENCODINGS: [(&str, &str); 9] = [
    ("dense", "encoding.layout.dense"),
    ("strided", "encoding.layout.strided"),
    ("physical_storage", "encoding.storage"),
    ("matrix_operand", "encoding.operand"),
    ("q8_0", "ggml.q8_0"),
    ("ggml_q4_0", "ggml.q4_0"),
    ("ggml_q8_0", "ggml.q8_0"),
    ("ggml_q4_k", "ggml.q4_k"),
    ("ggml_q6_k", "ggml.q6_k"),
];

pub const ALLOCA: &str = "`buffer.alloca %bytes {...}` is an older spelling: write \
    `buffer.alloca<SPACE> align(N) %bytes : buffer`";

pub const BARRIER: &str = "`kernel.barrier<SPACE> {...}` is an older spelling: write \
    `kernel.barrier<SPACE> scope(SCOPE) ordering(ORDERING)`";

pub const DENSE_TYPE: &str =
    "`#dense` is an older spelling: leave it out, as a type that names no layout is dense";

pub fn op(name: &str) -> Option<String> {
    let (_, advice) = OPS.into_iter().find(|it| it.0 == name)?;
    Some(format!("`{name}` is an older spelling: {advice}"))
}

pub fn encoding(name: &str) -> Option<String> {
    let (_, current) = ENCODINGS.into_iter().find(|it| it.0 == name)?;
    Some(format!(
        "`#{name}` is an older spelling: write `#{current}`"
    ))
}
