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

// After block-parameters -O
// ; u0:0 = power
// function u0:0(i32, i64) -> i32 system_v {
//                                 block0(v0: i32, v1: i64):
// @0000                               v2 = iconst.i64 1
// @0000                               v3 = iconst.i64 1
// @0000                               v4 = isub v1, v2  ; v2 = 1
// @0000                               v5 = iadd v4, v3  ; v3 = 1
// @0000                               v14 = iconst.i64 0
// @0000                               v15 = icmp sgt v5, v14  ; v14 = 0
// @0000                               brif v15, block1(v5, v2, v0), block2(v5, v2, v0)  ; v2 = 1, v2 = 1
//                                 block1(v6: i64, v7: i64, v8: i32):
// @0000                               v16 = imul v8, v0
// @0000                               v17 = iconst.i64 1
// @0000                               v18 = iconst.i64 -1
// @0000                               v19 = iadd v6, v18  ; v18 = -1
// @0000                               v20 = iadd v7, v17  ; v17 = 1
// @0000                               v21 = iconst.i64 0
// @0000                               v22 = icmp sgt v19, v21  ; v21 = 0
// @0000                               brif v22, block1(v19, v20, v16), block2(v19, v20, v16)
//                                 block2(v10: i64, v11: i64, v12: i32):
// @0000                               return v12
// }
