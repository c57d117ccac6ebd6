// Arithmetic on REAL(10) becomes one routine of x87 instructions.
"builtin.module"() ({
  "func.func"() <{function_type = (!fir.ref<f80>, !fir.ref<f80>) -> (), sym_name = "fused"}> ({
  ^bb0(%x: !fir.ref<f80>, %y: !fir.ref<f80>):
    %a = "fir.load"(%x) : (!fir.ref<f80>) -> f80
    %b = "fir.load"(%y) : (!fir.ref<f80>) -> f80
    %product = "arith.mulf"(%a, %b) : (f80, f80) -> f80
    %sum = "arith.addf"(%product, %a) : (f80, f80) -> f80
    "fir.store"(%sum, %x) : (f80, !fir.ref<f80>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

// After x87
// ; u0:0 = fused
// ; u0:1 = run.x87.db6e00ddd9db6a00dddad9c0d8caddd2d8c1ddd1db79000f77c3
// function u0:0(i64, i64) system_v {
//     ss0 = explicit_slot 128, align = 16
//     sig0 = (i64, i64, i64, i64) preserve_all
//     fn0 = colocated u0:1 sig0
//                                 block0(v0: i64, v1: i64):
//                                     v6 = stack_addr.i64 ss0
//                                     call fn0(v6, v0, v1, v0)
// @0000                               return
// }
