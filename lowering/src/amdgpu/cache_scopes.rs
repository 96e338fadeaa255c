//! From gfx12 on, a load or a store names the level of cache that it must reach.
//!
//! LLVM sets that field only for atomic and volatile accesses, which it neither merges nor reorders.
//! So a plain access carries its level as an aliasing tag, which LLVM keeps down to machine code, and
//! `shim/cache_scopes.cpp` sets the field there. Tags with different roots say nothing of aliasing.

use loom_dialects::{Attr, Ctx, words::CacheScope};

/// The pass before which the shim sets the field. It adds the waits that a store to the system needs.
pub const NEXT_PASS: &str = "si-memory-legalizer";

/// `None` for the default, which is the compute unit's own cache.
pub fn tag(ctx: Ctx, scope: CacheScope) -> Option<(&'static str, Attr)> {
    let level = match scope {
        CacheScope::Cu | CacheScope::Workgroup => return None,
        CacheScope::Se | CacheScope::Cluster => "SCOPE_SE",
        CacheScope::Device => "SCOPE_DEV",
        CacheScope::System => "SCOPE_SYS",
    };
    // The C API has no constructors for these.
    let root = format!("#llvm.tbaa_root<id = \"{level}\">");
    let ty = format!("#llvm.tbaa_type_desc<id = \"{level}\", members = {{<{root}, 0>}}>");
    let tag = format!("[#llvm.tbaa_tag<base_type = {ty}, access_type = {ty}, offset = 0>]");
    Some((
        "tbaa",
        ctx.parse_attr(&tag).expect("the dialect is registered"),
    ))
}
