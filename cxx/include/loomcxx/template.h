// Loom's template families, whose provider the link chooses.
#pragma once

// Before the declaration of a function: each call applies the family of this name.
#define LOOM_TEMPLATE_DECL(name) [[loom::op("template.apply", name)]]
// Before a definition: it is a provider of the family that `function` declares. It may also have
// `[[loom::priority(n)]]` and `[[loom::target(object)]]`.
#define LOOM_TEMPLATE_DEF(function) [[loom::template_def(function)]]
