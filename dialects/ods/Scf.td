#ifndef LOOM_SCF_TD
#define LOOM_SCF_TD
include "Base.td"

def Scf_Dialect : Loom_Dialect<"scf", "Structured control flow">;

// The body's arguments are the induction variable and then the carried values.
let description = [{
  It visits `lower`, `lower + step` and so on while they are below `upper`. The three are all
  `index` or all `offset`, and the step is positive. Each trip's yield replaces the carried
  values, and the last ones are the results. `pipeline`, `unroll` and `schedule` change no result,
  and are errors if they cannot be met.
}] in
def Scf_For : Loom_Op<Scf_Dialect, "for",
    "A counted loop, with optional pipelining and unrolling", [RecursiveMemoryEffects],
    (ins Loom_Address:$lower, Loom_Address:$upper, Loom_Address:$step, Variadic<Loom_Any>:$inits,
    Optional<Loom_Index>:$pipeline, Optional<Loom_Index>:$unroll_factor, Loom_Unit:$unroll,
    OptionalAttr<Loom_Enum<"Schedule", ["linear", "interleaved", "recurrence"]>>:$schedule),
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" !induction = [$lower to $upper step $step]?((!carried))? ?(->"
              " (types(results)))? ?(pipeline($pipeline))? !unroll ?(schedule($schedule))?"
              " region(body)"> {
  let regions = (region AnyRegion:$body);
}
// It may not end, so it stays even when nothing uses it.
let description = [{
  The first region ends in `scf.condition`. If that holds, the forwarded values enter the second
  region, whose yield starts the first again. Otherwise they are the results. They need not have
  the types of the initial values.
}] in
def Scf_While : Loom_Op<Scf_Dialect, "while",
    "A loop whose first region tests and whose second advances", [],
    (ins Variadic<Loom_Any>:$inits), (outs Variadic<Loom_Any>:$results)>,
      Spelled<"?((!carried))? ?(-> (types(results)))? region(test) do?(params(body))?"
              " region(body)"> {
  let regions = (region AnyRegion:$test, AnyRegion:$body);
}
// Without `else`, the second region has no block.
let description = [{
  With results it needs an `else`. Inside each region, what the condition says is a fact.
}] in
def Scf_If : Loom_Op<Scf_Dialect, "if", "Runs one of two regions", [RecursiveMemoryEffects],
    (ins Loom_I1:$condition), (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $condition ?(-> (types(results)))? region(then_body) ?(else region(else_body))?"> {
  let regions = (region AnyRegion:$then_body, AnyRegion:$else_body);
}
// The regions follow the cases, and the default comes last.
let description = [{
  The keys increase strictly, there is always a default, and no case falls through to the next.
}] in
def Scf_Switch : Loom_Op<Scf_Dialect, "switch", "Runs the region for a key",
    [RecursiveMemoryEffects], (ins Loom_Index:$selector, Loom_Integers:$cases),
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $selector ?(-> (types(results)))? !cases"> {
  let regions = (region VariadicRegion<AnyRegion>:$bodies);
}
// The rows follow the cases, and the default row comes last.
let description = [{
  It is `scf.switch` for values that are already computed. The last row is the default.
}] in
def Scf_Lookup : Loom_Op<Scf_Dialect, "lookup", "Picks a row of values by key", [Pure],
    (ins Loom_Index:$selector, Variadic<Loom_Any>:$values, Loom_Integers:$cases),
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $selector !rows : types(results)">;
let description = [{
  Both values are already computed. They may have any type, buffers and views among them.
}] in
def Scf_Select : Loom_Op<Scf_Dialect, "select", "Picks one of two values", [Pure],
    (ins Loom_I1:$condition, Loom_Any:$lhs, Loom_Any:$rhs), (outs Loom_Any:$result)>,
      Spelled<" $condition, $lhs, $rhs : type(lhs rhs result)">;
let description = [{
  Its values go to the loop's second region if the condition holds, and are otherwise its results.
}] in
def Scf_Condition : Loom_ReturnOp<Scf_Dialect, "condition", "Ends the test of a `while` loop",
    (ins Loom_I1:$condition, Variadic<Loom_Any>:$values)>,
      Spelled<" $condition?(, $values)? : type(condition)?(, types(values))?">;
let description = [{
  Its values are the results of a branch, or what a loop carries to its next trip.
}] in
def Scf_Yield : Loom_ReturnOp<Scf_Dialect, "yield", "Ends a region",
    (ins Variadic<Loom_Any>:$values)>,
      Spelled<" ?($values : types(values))?">;
let description = [{
  It has no effect at run time, and waits for nothing.
}] in
def Scf_ScheduleFence : Loom_Op<Scf_Dialect, "schedule.fence",
    "Stops the compiler from moving instructions across it", [Loom_Updates]>;

#endif
