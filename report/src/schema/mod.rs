//! The fields of a report, which the writers fill and the views read.
//!
//! A field's name is its key, and the order of the fields is the order in which they are written.
//! Every field may be absent. A record that a view passes on keeps the fields that it does not
//! know, since upstream's reports have more than ours.

mod banks;
mod code;
mod decisions;
mod document;
mod entry;
mod layouts;
mod memory;
mod mix;
mod record;
mod resources;
mod source;
mod table;
mod time;

pub use banks::*;
pub use code::*;
pub use decisions::*;
pub use document::*;
pub use entry::*;
pub use layouts::*;
pub use memory::*;
pub use mix::*;
pub use record::{InOrder, IntoField, is, items};
pub(crate) use record::{get, key, new, records};
pub use resources::*;
pub use source::*;
pub use table::*;
pub use time::*;
