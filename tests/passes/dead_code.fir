// A variable that is only declared goes. A division stays, since it may be reported.
"builtin.module"() ({
  "func.func"() <{function_type = (i32) -> (), sym_name = "f"}> ({
  ^bb0(%n: i32):
    %address = "fir.address_of"() <{symbol = @nowhere}> : () -> !fir.ref<i32>
    %declared = "fir.declare"(%address) <{uniq_name = "unused"}> : (!fir.ref<i32>) -> !fir.ref<i32>
    %seven = "arith.constant"() <{value = 7 : i32}> : () -> i32
    %quotient = "arith.divsi"(%seven, %n) : (i32, i32) -> i32
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

// After dead-code
// func.func <function_type = (i32) -> (), sym_name = "f"> {
// ^0(%0: i32):
//   %3: i32 = arith.constant <value = 7>
//   %4: i32 = arith.divsi %3, %0
//   func.return
// }
