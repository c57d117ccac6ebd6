// Every component is loaded before any is stored.
"builtin.module"() ({
  "func.func"() <{function_type = (!fir.ref<!fir.type<t{a:i32,b:f32}>>, !fir.ref<!fir.type<t>>) -> (), sym_name = "assign"}> ({
  ^bb0(%to: !fir.ref<!fir.type<t{a:i32,b:f32}>>, %from: !fir.ref<!fir.type<t>>):
    %from_a_name = "fir.field_index"() <{field_id = "a", on_type = !fir.type<t>}> : () -> !fir.field
    %from_a = "fir.coordinate_of"(%from) <{field_indices = array<i32: 0>}> : (!fir.ref<!fir.type<t>>) -> !fir.ref<i32>
    %to_a_name = "fir.field_index"() <{field_id = "a", on_type = !fir.type<t>}> : () -> !fir.field
    %to_a = "fir.coordinate_of"(%to) <{field_indices = array<i32: 0>}> : (!fir.ref<!fir.type<t>>) -> !fir.ref<i32>
    %a = "fir.load"(%from_a) : (!fir.ref<i32>) -> i32
    "fir.store"(%a, %to_a) : (i32, !fir.ref<i32>) -> ()
    %from_b_name = "fir.field_index"() <{field_id = "b", on_type = !fir.type<t>}> : () -> !fir.field
    %from_b = "fir.coordinate_of"(%from) <{field_indices = array<i32: 1>}> : (!fir.ref<!fir.type<t>>) -> !fir.ref<f32>
    %to_b_name = "fir.field_index"() <{field_id = "b", on_type = !fir.type<t>}> : () -> !fir.field
    %to_b = "fir.coordinate_of"(%to) <{field_indices = array<i32: 1>}> : (!fir.ref<!fir.type<t>>) -> !fir.ref<f32>
    %b = "fir.load"(%from_b) : (!fir.ref<f32>) -> f32
    "fir.store"(%b, %to_b) : (f32, !fir.ref<f32>) -> ()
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
//   %7: field = fir.field_index <field_id = "b", on_type = type<t>>
//   %8: ref<f32> = fir.coordinate_of %1 <field_indices = [1]>
//   %9: field = fir.field_index <field_id = "b", on_type = type<t>>
//   %10: ref<f32> = fir.coordinate_of %0 <field_indices = [1]>
//   %11: f32 = fir.load %8
//   fir.store %6, %5
//   fir.store %11, %10
//   func.return
// }
