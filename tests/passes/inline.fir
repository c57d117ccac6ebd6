// A small procedure takes the place of its call.
"builtin.module"() ({
  "func.func"() <{function_type = (i32) -> (i32), sym_name = "twice"}> ({
  ^bb0(%x: i32):
    %sum = "arith.addi"(%x, %x) : (i32, i32) -> i32
    "func.return"(%sum) : (i32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (i32) -> (i32), sym_name = "caller"}> ({
  ^bb0(%x: i32):
    %y = "fir.call"(%x) <{callee = @twice}> : (i32) -> i32
    "func.return"(%y) : (i32) -> ()
  }) : () -> ()
}) : () -> ()

// After inline -O
// ; u0:1 = twice
// function u0:1(i32) -> i32 system_v {
//                                 block0(v0: i32):
// @0000                               v1 = iadd v0, v0
// @0000                               return v1
// }
// ; u0:0 = caller
// ; u0:1 = twice
// function u0:0(i32) -> i32 system_v {
//     sig0 = (i32) -> i32 system_v
//     fn0 = u0:1 sig0
//                                 block0(v0: i32):
// @0000                               jump block2(v0)
//                                 block2(v2: i32):
// @0000                               v3 = iadd v2, v2
// @0000                               jump block1(v3)
//                                 block1(v1: i32):
// @0000                               return v1
// }
