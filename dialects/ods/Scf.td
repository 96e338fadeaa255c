def Scf_Dialect : Loom_Dialect<"scf", "Structured control flow">;

// The body's arguments are the induction variable and then the carried values.
def Scf_For : Loom_Op<Scf_Dialect, "for",
    "A counted loop, with optional pipelining and unrolling", [RecursiveMemoryEffects],
    (ins Loom_Address:$lower, Loom_Address:$upper, Loom_Address:$step, Variadic<Loom_Any>:$inits,
    Optional<Loom_Index>:$pipeline, Optional<Loom_Index>:$unroll_factor, Loom_Unit:$unroll,
    OptionalAttr<Loom_Enum<["linear", "interleaved", "recurrence"]>>:$schedule),
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" !induction = [$lower to $upper step $step]?((!carried))? ?(->"
              " (types(results)))? ?(pipeline($pipeline))? !unroll ?(schedule($schedule))?"
              " region(body)"> {
  let regions = (region AnyRegion:$body);
}
// It may not end, so it stays even when nothing uses it.
def Scf_While : Loom_Op<Scf_Dialect, "while",
    "A loop whose first region tests and whose second advances", [],
    (ins Variadic<Loom_Any>:$inits), (outs Variadic<Loom_Any>:$results)>,
      Spelled<"?((!carried))? ?(-> (types(results)))? region(test) do?(params(body))?"
              " region(body)"> {
  let regions = (region AnyRegion:$test, AnyRegion:$body);
}
// Without `else`, the second region has no block.
def Scf_If : Loom_Op<Scf_Dialect, "if", "Runs one of two regions", [RecursiveMemoryEffects],
    (ins Loom_I1:$condition), (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $condition ?(-> (types(results)))? region(then_body) ?(else region(else_body))?"> {
  let regions = (region AnyRegion:$then_body, AnyRegion:$else_body);
}
// The regions follow the cases, and the default comes last.
def Scf_Switch : Loom_Op<Scf_Dialect, "switch", "Runs the region for a key",
    [RecursiveMemoryEffects], (ins Loom_Index:$selector, Loom_Integers:$cases),
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $selector ?(-> (types(results)))? !cases"> {
  let regions = (region VariadicRegion<AnyRegion>:$bodies);
}
// The rows follow the cases, and the default row comes last.
def Scf_Lookup : Loom_Op<Scf_Dialect, "lookup", "Picks a row of values by key", [Pure],
    (ins Loom_Index:$selector, Variadic<Loom_Any>:$values, Loom_Integers:$cases),
    (outs Variadic<Loom_Any>:$results)>,
      Spelled<" $selector !rows : types(results)">;
def Scf_Select : Loom_Op<Scf_Dialect, "select", "Picks one of two values", [Pure],
    (ins Loom_I1:$condition, Loom_Any:$lhs, Loom_Any:$rhs), (outs Loom_Any:$result)>,
      Spelled<" $condition, $lhs, $rhs : type(lhs rhs result)">;
def Scf_Condition : Loom_ReturnOp<Scf_Dialect, "condition", "Ends the test of a `while` loop",
    (ins Loom_I1:$condition, Variadic<Loom_Any>:$values)>,
      Spelled<" $condition?(, $values)? : type(condition)?(, types(values))?">;
def Scf_Yield : Loom_ReturnOp<Scf_Dialect, "yield", "Ends a region",
    (ins Variadic<Loom_Any>:$values)>,
      Spelled<" ?($values : types(values))?">;
def Scf_ScheduleFence : Loom_Op<Scf_Dialect, "schedule.fence",
    "Stops the compiler from moving instructions across it", [Loom_Updates]>;
