// RUN: loom-opt %s --loom-bind-config=config=rows=64 | FileCheck %s

// CHECK: loom_config.def @rows = 64 : index
loom_config.decl @rows : %value: index where [range(%value, 16, 256), multiple_of(%value, 16)]
