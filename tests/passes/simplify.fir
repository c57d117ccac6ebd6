// The factor is passed round the loop unchanged, and so needs no parameter.
"builtin.module"() ({
  "func.func"() <{function_type = (i32, index) -> (i32), sym_name = "power"}> ({
  ^bb0(%x: i32, %n: index):
    %one = "arith.constant"() <{value = 1 : index}> : () -> index
    %r:2 = "fir.do_loop"(%one, %n, %one, %x, %x) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 2>}> ({
    ^bb0(%i: index, %product: i32, %factor: i32):
      %next = "arith.muli"(%product, %factor) : (i32, i32) -> i32
      "fir.result"(%next, %factor) : (i32, i32) -> ()
    }) : (index, index, index, i32, i32) -> (i32, i32)
    "func.return"(%r#0) : (i32) -> ()
  }) : () -> ()
}) : () -> ()

// After simplify -O
// ; u0:0 = power
// function u0:0(i32, i64) -> i32 system_v {
//                                 block0(v0: i32, v1: i64):
// @0000                               v23 = iconst.i64 -1
// @0000                               v25 = iconst.i64 0
// @0000                               v15 = icmp sgt v1, v25  ; v25 = 0
// @0000                               brif v15, block1(v1, v0), block2(v0)
//                                 block1(v6: i64, v8: i32):
// @0000                               v16 = imul.i32 v0, v8
// @0000                               v19 = iadd v6, v23  ; v23 = -1
// @0000                               v22 = icmp sgt v19, v25  ; v25 = 0
// @0000                               brif v22, block1(v19, v16), block2(v16)
//                                 block2(v12: i32):
// @0000                               return v12
// }
