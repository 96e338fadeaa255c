//! Indenting text that cannot be printed, since it does not parse.

use crate::lexer::{Class, Lexer};

/// Deeper braces are not indented further, which keeps the result's size in proportion.
const MAX_STEPS: usize = 64;

/// The text with each line indented as the printer would, but for the lines that continue a list.
/// `None` if its braces do not balance.
pub fn indent(text: &str) -> Option<String> {
    let (mut lexer, mut indented) = (Lexer::new(text), String::with_capacity(text.len()));
    let (mut depth, mut previous) = (0usize, "");
    loop {
        let token = lexer.next();
        let mut lines = token.trivia.split('\n').peekable();
        indented.extend(lines.next());
        let continues = matches!(previous, "," | "(" | "[") || matches!(token.text, ")" | "]");
        while let Some(line) = lines.next() {
            let content = line.trim_start_matches([' ', '\t']);
            let steps = match lines.peek() {
                Some(_) if content.trim_ascii().is_empty() => 0,
                _ if token.class == Class::Label => depth.saturating_sub(1),
                None if token.text == "}" => depth.saturating_sub(1),
                _ => depth,
            };
            indented.push('\n');
            match continues && token.text != "}" {
                true => indented.push_str(line),
                false => indented.extend([&"  ".repeat(steps.min(MAX_STEPS)), content]),
            }
        }
        indented.push_str(token.text);
        match token.text {
            "{" => depth += 1,
            "}" => depth = depth.checked_sub(1)?,
            _ if token.class == Class::End => return (depth == 0).then_some(indented),
            _ => {}
        }
        previous = token.text;
    }
}
