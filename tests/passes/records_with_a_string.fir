// The record is copied as a whole.
"builtin.module"() ({
  "func.func"() <{function_type = (!fir.ref<!fir.type<t{a:i32,s:!fir.char<1,9>}>>, !fir.ref<!fir.type<t>>) -> (), sym_name = "assign"}> ({
  ^bb0(%to: !fir.ref<!fir.type<t{a:i32,s:!fir.char<1,9>}>>, %from: !fir.ref<!fir.type<t>>):
    %from_a_name = "fir.field_index"() <{field_id = "a", on_type = !fir.type<t>}> : () -> !fir.field
    %from_a = "fir.coordinate_of"(%from) <{field_indices = array<i32: 0>}> : (!fir.ref<!fir.type<t>>) -> !fir.ref<i32>
    %to_a_name = "fir.field_index"() <{field_id = "a", on_type = !fir.type<t>}> : () -> !fir.field
    %to_a = "fir.coordinate_of"(%to) <{field_indices = array<i32: 0>}> : (!fir.ref<!fir.type<t>>) -> !fir.ref<i32>
    %a = "fir.load"(%from_a) : (!fir.ref<i32>) -> i32
    "fir.store"(%a, %to_a) : (i32, !fir.ref<i32>) -> ()
    %from_s_name = "fir.field_index"() <{field_id = "s", on_type = !fir.type<t>}> : () -> !fir.field
    %from_s = "fir.coordinate_of"(%from) <{field_indices = array<i32: 1>}> : (!fir.ref<!fir.type<t>>) -> !fir.ref<!fir.char<1,9>>
    %to_s_name = "fir.field_index"() <{field_id = "s", on_type = !fir.type<t>}> : () -> !fir.field
    %to_s = "fir.coordinate_of"(%to) <{field_indices = array<i32: 1>}> : (!fir.ref<!fir.type<t>>) -> !fir.ref<!fir.char<1,9>>
    %size = "arith.constant"() <{value = 9 : i64}> : () -> i64
    "llvm.intr.memmove"(%to_s, %from_s, %size) : (!fir.ref<!fir.char<1,9>>, !fir.ref<!fir.char<1,9>>, i64) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

// After records
// func.func <function_type = (ref<type<t>>, ref<type<t>>) -> (), sym_name = "assign"> {
// ^0(%0: ref<type<t>>, %1: ref<type<t>>):
//   %2: field = fir.field_index <field_id = "a", on_type = type<t>>
//   %3: ref<i32> = fir.coordinate_of %1 <field_indices = [0]>
//   %4: field = fir.field_index <field_id = "a", on_type = type<t>>
//   %5: ref<i32> = fir.coordinate_of %0 <field_indices = [0]>
//   %6: i32 = fir.load %3
//   %7: field = fir.field_index <field_id = "s", on_type = type<t>>
//   %8: ref<char<1, 9>> = fir.coordinate_of %1 <field_indices = [1]>
//   %9: field = fir.field_index <field_id = "s", on_type = type<t>>
//   %10: ref<char<1, 9>> = fir.coordinate_of %0 <field_indices = [1]>
//   %11: i64 = arith.constant <value = 9>
//   fir.copy %1, %0
//   func.return
// }
