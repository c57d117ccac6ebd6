// The real that the loop carries is kept in a register, although a call follows the loop.
"builtin.module"() ({
  "func.func"() <{function_type = (f64, index) -> (f64), sym_name = "grow"}> ({
  ^bb0(%x: f64, %n: index):
    %one = "arith.constant"() <{value = 1 : index}> : () -> index
    %r:1 = "fir.do_loop"(%one, %n, %one, %x) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 1>}> ({
    ^bb0(%i: index, %sum: f64):
      %next = "arith.addf"(%sum, %x) : (f64, f64) -> f64
      "fir.result"(%next) : (f64) -> ()
    }) : (index, index, index, f64) -> (f64)
    "fir.call"() <{callee = @other}> : () -> ()
    "func.return"(%r#0) : (f64) -> ()
  }) : () -> ()
}) : () -> ()

// After loop-registers -O
// ; u0:0 = grow
// ; u0:1 = other
// function u0:0(f64, i64) -> f64 system_v {
//     ss0 = explicit_slot 128, align = 8
//     sig0 = () system_v
//     fn0 = u0:1 sig0
//                                 block0(v0: f64, v1: i64):
// @0000                               v21 = iconst.i64 -1
// @0000                               v23 = iconst.i64 0
// @0000                               v13 = icmp sgt v1, v23  ; v23 = 0
// @0000                               brif v13, block4, block2(v0)
//                                 block4:
//                                     v62 = stack_addr.i64 ss0
//                                     store.f64 notrap aligned v0, v62
// @0000                               jump block1(v1, v0)
//                                 block1(v6: i64, v8: f64):
// @0000                               v14 = fadd v8, v0
// @0000                               v17 = iadd v6, v21  ; v21 = -1
// @0000                               v20 = icmp sgt v17, v23  ; v23 = 0
// @0000                               brif v20, block1(v17, v14), block3(v14)
//                                 block3(v46: f64):
//                                     v63 = stack_addr.i64 ss0
//                                     store notrap aligned v46, v63
//                                     store.f64 notrap aligned v14, v63+8
// @0000                               jump block2(v46)
//                                 block2(v11: f64):
// @0000                               call fn0()
// @0000                               return v11
// }
