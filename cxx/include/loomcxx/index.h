// Loom's `index` and `offset`, for the signatures of functions that Loom code defines or calls.
// Convert with a cast.
#pragma once

namespace loom::type {
enum class [[loom::type("index")]] index : long {};
enum class [[loom::type("offset")]] offset : unsigned long {};
} // namespace loom::type
