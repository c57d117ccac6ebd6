// Two indices become two loops, and a LOCAL_INIT variable is made in the inner one.
"builtin.module"() ({
  "fir.local"() <{sym_name = "copied", type = i32}> ({}, {
  ^bb0(%outer: !fir.ref<i32>, %own: !fir.ref<i32>):
    %value = "fir.load"(%outer) : (!fir.ref<i32>) -> i32
    "fir.store"(%value, %own) : (i32, !fir.ref<i32>) -> ()
    "fir.yield"(%own) : (!fir.ref<i32>) -> ()
  }, {}) : () -> ()
  "func.func"() <{function_type = (index, !fir.ref<i32>, !fir.ref<i32>) -> (), sym_name = "each"}> ({
  ^bb0(%n: index, %x: !fir.ref<i32>, %total: !fir.ref<i32>):
    %one = "arith.constant"() <{value = 1 : index}> : () -> index
    "fir.do_concurrent"() ({
      "fir.do_concurrent.loop"(%one, %one, %n, %n, %one, %one, %x, %total) <{local_syms = [@copied], operandSegmentSizes = array<i32: 2, 2, 2, 1, 1>}> ({
      ^bb0(%i: index, %j: index, %local: !fir.ref<i32>, %reduced: !fir.ref<i32>):
        "fir.call"(%i, %j, %local, %reduced) <{callee = @visit}> : (index, index, !fir.ref<i32>, !fir.ref<i32>) -> ()
      }) : (index, index, index, index, index, index, !fir.ref<i32>, !fir.ref<i32>) -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

// After concurrent
// fir.local <sym_name = "copied", type = i32> {
// } {
// ^0(%0: ref<i32>, %1: ref<i32>):
//   %2: i32 = fir.load %0
//   fir.store %2, %1
//   fir.yield %1
// } {
// }
// func.func <function_type = (i64, ref<i32>, ref<i32>) -> (), sym_name = "each"> {
// ^0(%3: i64, %4: ref<i32>, %5: ref<i32>):
//   %6: i64 = arith.constant <value = 1>
//   fir.do_loop %6, %3, %6 <operandSegmentSizes = [1, 1, 1, 0, 0]> {
//   ^0(%7: i64):
//     fir.do_loop %6, %3, %6 <operandSegmentSizes = [1, 1, 1, 0, 0]> {
//     ^0(%8: i64):
//       %11: ref<i32> = fir.alloca <in_type = i32>
//       %12: i32 = fir.load %4
//       fir.store %12, %11
//       fir.call %7, %8, %11, %5 <callee = @visit>
//     }
//   }
//   func.return
// }
